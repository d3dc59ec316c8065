"""Takes each node's list of sandboxes, and holds a CNI ADD until its pod's flows are confirmed."""

from __future__ import annotations

import time

from ryu_apps.control.kubernetes.follower import Follower
from ryu_apps.control.kubernetes.watches import Watches
from ryu_apps.control.reconciler import Reconcilers
from ryu_apps.errors import InvalidError, UnconfirmedError
from ryu_apps.pipelines.netfilter.elements import NETFILTER
from ryu_apps.pipelines.openshift.tables import BRIDGE
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.sandboxes import Sandbox, SandboxList, SandboxReply, sandbox_port
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.state.holds import waits
from ryu_apps.state.resource import Key

ADD_SECONDS = 20
OTHERS_SECONDS = 2
"""How long an ADD waits for the other nodes, whose rules may name the new pod."""
_OVERTAKING_SECONDS = 30
"""After this, a lower serial means that the agent has lost its disk."""
_LOOK_SECONDS = 0.1


class Sandboxes:
    def __init__(self, watches: Watches, follower: Follower, reconcilers: Reconcilers) -> None:
        self._watches, self._follower, self._reconcilers = watches, follower, reconcilers
        self._revisions, self._facts = reconcilers.revisions, follower.facts
        self._latest: dict[str, tuple[int, float]] = {}
        """For each node, the serial of its last list, and when that came."""

    def report(self, node: str, listed: SandboxList) -> SandboxReply:
        self._revisions.cluster.require(HostSubnet, node)
        for one in listed.sandboxes:
            if not fields.is_address(one.address):
                raise InvalidError(f"sandboxes: {one.address!r} is not an IPv4 address")
        awaited = next((one for one in listed.sandboxes if one.container == listed.awaited), None)
        if listed.awaited and not awaited:
            raise InvalidError(f"awaited: {listed.awaited!r} is not among the sandboxes")
        serial, when = self._latest.get(node, (listed.serial, 0))
        if listed.serial >= serial or time.monotonic() - when > _OVERTAKING_SECONDS:
            self._latest[node] = listed.serial, time.monotonic()
            self._follower.set_sandboxes(node, listed.sandboxes)
        if awaited:
            self._confirm(node, awaited)
        known = listed.sandboxes if self._watches.in_touch else ()
        return SandboxReply(tuple(one.container for one in known if self._is_gone(one)))

    def _confirm(self, node: str, sandbox: Sandbox) -> None:
        deadline, progressed = time.monotonic() + ADD_SECONDS, self._reconcilers.progressed
        revision = None
        while True:
            if lack := self._lack_in_cluster(node, sandbox):
                revision = None
            else:
                revision = revision or self._revisions.revision
                if not (lack := self._lack_on_node(node, sandbox, revision)):
                    break
            if time.monotonic() > deadline:
                raise UnconfirmedError(f"{_key(sandbox)} has no network yet: {lack}")
            progressed.wait_once(_LOOK_SECONDS)
        others = self._reconcilers.values()
        progressed.wait_for(
            lambda: all(one.confirmed >= revision or one.failure for one in others), OTHERS_SECONDS
        )

    def _lack_in_cluster(self, node: str, sandbox: Sandbox) -> str:
        """Why the cluster does not give the sandbox its port, if it does not."""
        cluster, key = self._revisions.cluster, _key(sandbox)
        tenant, pod = Key(NetNamespace.__name__, "", key.namespace), cluster.at(key)
        if not self._watches.in_touch:
            return f"its policies cannot be known: {self._watches.error}"
        if problem := self._follower.problems.get(key) or self._follower.problems.get(tenant):
            return problem
        if not (isinstance(pod, Pod) and self._facts.owns(key, sandbox) and pod.node == node):
            return f"the API server has no such pod on {node}"
        if pod.ip != sandbox.address:
            return f"it cannot be given {sandbox.address}"
        if not cluster.at(tenant):
            return "its namespace has no VNID"
        if values := waits(cluster, key) or waits(cluster, tenant):
            return f"some node has yet to let go of the {', '.join(values)}"
        return ""

    def _lack_on_node(self, node: str, sandbox: Sandbox, revision: int) -> str:
        """Why the node is not known to hold the sandbox's flows, if it is not."""
        for target in (BRIDGE, NETFILTER):
            if not (reconciler := self._reconcilers.get((node, target))):
                return f"{node}/{target} is not connected"
            status = reconciler.sync_status("")
            if refusal := status.failure or status.closed.get(str(_key(sandbox))):
                return refusal
            if status.confirmed < revision:
                return f"{reconciler} has not confirmed its rules"
            port = sandbox_port(sandbox.address)
            if target == BRIDGE and port not in (reconciler.served_ports or ()):
                return f"{reconciler} has no port {port}"
        return ""

    def _is_gone(self, sandbox: Sandbox) -> bool:
        pod = self._revisions.cluster.at(key := _key(sandbox))
        return not self._facts.owns(key, sandbox) or (isinstance(pod, Pod) and pod.finished)


def _key(sandbox: Sandbox) -> Key:
    return Key(Pod.__name__, sandbox.namespace, sandbox.name)
