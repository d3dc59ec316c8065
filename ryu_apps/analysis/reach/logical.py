"""Judges connections of logical ports, by tracing one member of each class through Open vSwitch."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from ryu_apps.analysis.reach.groups import Group, PortClass
from ryu_apps.analysis.reach.question import Question, Verdicts
from ryu_apps.analysis.reach.reduced_cluster import Pause
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.endpoints import Endpoint, at_address
from ryu_apps.analysis.trace.logical_ends import as_seen_by
from ryu_apps.analysis.trace.networks import network_of
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.intent.classes import Class
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.cluster import Cluster


class LogicalJudge:
    """Open vSwitch is started by the first trace, so a cluster of pods alone needs none."""

    def __init__(
        self, cluster: Cluster, question: Question, networks: Mapping[str, str], pause: Pause
    ) -> None:
        self._cluster, self._question, self._networks = cluster, question, networks
        self._shadows = ShadowBridges(cluster, pause=pause, whole=True)
        self._tracer = Tracer(self._shadows)
        self._known: dict[Hashable, Verdicts] = {}
        self._closed = {one for one in networks.values() if not network_of(cluster, one).gateways}
        """The networks that have no way in or out."""

    def verdicts(self, source: Group, to: Group, protocol: str) -> Verdicts:
        networks = {self._networks.get(source.name), self._networks.get(to.name)}
        if len(networks) > 1 and not networks.isdisjoint(self._closed):
            return self._question.verdicts([])
        if (case := (source.treated_as, to.treated_as, protocol)) not in self._known:
            self._known[case] = self._traced(*case, leaves=len(networks) > 1)
        return self._known[case]

    def close(self) -> None:
        self._shadows.close()

    def _traced(
        self, client: Class | PortClass, server: Class | PortClass, protocol: str, *, leaves: bool
    ) -> Verdicts:
        acls = (acl for end in (client, server) if isinstance(end, PortClass) for acl in end.acls)
        matches = (acl.spec.match for acl in acls if acl.spec.match.protocol == protocol.upper())
        edges = [(one.port, one.end_port or one.port) for match in matches for one in match.ports]
        if protocol == "udp" and leaves:
            edges += ((one, one) for one in cluster_network(self._cluster).tunnel_ports)
        source = self._sample(client, 0)
        target = as_seen_by(self._cluster, source, self._sample(server, -1))
        return [
            (span, self._tracer.follow(source, target, protocol, span[0] or None).connects)
            for span in self._question.spans(edges)
        ]

    def _sample(self, members: Class | PortClass, index: int) -> Endpoint:
        if isinstance(members, Class):
            return at_address(self._cluster, ip_text(members.addresses[0][0]))
        port = members.ports[index]
        return Endpoint(port.name, port.spec.ip6 if self._question.ipv6 else port.spec.ip, port)
