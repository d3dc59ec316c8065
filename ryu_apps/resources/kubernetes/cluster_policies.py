"""`ClusterPolicy`: what admin policies and user-defined networks have in common."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Index, Lookup, Resource, Value

MAX_ADMIN_POLICIES = 1000
"""A packet may visit each three times, and Open vSwitch allows it 4,096 look-ups."""
MAX_CLUSTER_POLICY_ID = (1 << 17) - 1

CLUSTER_POLICIES: Index[ClusterPolicy] = Index()
"""(): those that have subjects, which a secondary network has not."""
GOVERNING: Index[ClusterPolicy] = Index()
"""(family, label, value), or (family) for those that need no one label of their namespaces."""
JUDGING_EGRESS: Index[ClusterPolicy] = Index()
"""()"""
WITH_CLUSTER_POLICY_ID: Index[ClusterPolicy] = Index("cluster-policy-id")
"""(id)"""


class ClusterPolicyStatus(Value, frozen=True):
    id: int = 0
    """Allocated from 1 and unique. Flows know the policy by it, and it breaks ties."""
    enforced: bool | None = None
    addresses: dict[str, tuple[str, ...]] = {}
    """What each DNS name last resolved to. Stored, so that a restart changes no flow."""


class ClusterPolicy(Resource, frozen=True):
    """A resource that governs the namespaces that it selects, over their owners' heads."""

    restricts: ClassVar[bool] = True
    family: ClassVar[str]

    status: ClusterPolicyStatus = ClusterPolicyStatus()

    @property
    def namespaces(self) -> Selector | None:
        """Selects the namespaces of its subjects, if it has any."""
        raise NotImplementedError

    @property
    def judges_egress(self) -> bool:
        return True

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_CLUSTER_POLICY_ID(self.status.id)
        if selector := self.namespaces:
            yield CLUSTER_POLICIES()
            labels = selector.needed_labels()
            yield from [GOVERNING(self.family, *one) for one in labels] or [GOVERNING(self.family)]
            if self.judges_egress:
                yield JUDGING_EGRESS()


def governing(view: View, family: str, name: str) -> Iterator[ClusterPolicy]:
    """The policies of one family that select a namespace."""
    labels = found.metadata.labels if (found := view.get(Namespace, name)) else {}
    for label in ((), *labels.items()):
        for policy in view.find(GOVERNING(family, *label)):
            selector = policy.namespaces
            if selector and (selector.selects_all or (found and selector.matches(labels))):
                yield policy
