"""What is known of a live cluster before it is projected: its objects, and its nodes' sandboxes."""

from __future__ import annotations

from dataclasses import dataclass, field

from ryu_apps.resources.kubernetes.sandboxes import Sandbox
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork
from ryu_apps.sources.kubernetes.objects import Observed
from ryu_apps.state.resource import Key

OWNER_KINDS = {"HostSubnet": "Node", "NetNamespace": "Namespace"}
"""The kinds in which we record what we allocate, each with the kind that it is allocated to."""


@dataclass
class Facts:
    first_network: ClusterNetwork | None = None
    """What the cluster was installed with. It stands in until there is a ClusterNetwork."""
    objects: dict[Key, Observed] = field(default_factory=dict)
    sandboxes: dict[str, dict[Key, Sandbox]] = field(default_factory=dict)
    """For each node whose agent has reported, the newest sandbox of each pod."""

    @property
    def is_ours(self) -> bool:
        """Whether ryushift is the cluster's network. If not, another plugin chooses addresses."""
        return self.first_network is not None

    def owner_of(self, key: Key) -> Observed | None:
        """The Node of a HostSubnet, or the Namespace of a NetNamespace."""
        return self.objects.get(Key(OWNER_KINDS[key.kind], "", key.name))

    def record(self, key: Key) -> Observed | None:
        """A HostSubnet or a NetNamespace, unless it is left over from an owner that is gone."""
        record, owner = self.objects.get(key), self.owner_of(key)
        return record if record and record.owner in ("", owner and owner.uid) else None

    def owns(self, key: Key, sandbox: Sandbox) -> bool:
        """Whether a sandbox is this pod's, and not that of an earlier pod of the same name."""
        pod = self.objects.get(key)
        return bool(pod and sandbox.uid in ("", pod.uid, pod.kubelet_uid))
