"""`reach`: who can connect to whom, from traces of one representative of each class."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain

from ryu_apps.model.cluster import Cluster
from ryu_apps.model.network import cluster_network
from ryu_apps.model.pods import HOST_PODS
from ryu_apps.model.policies import Direction, PolicyPort
from ryu_apps.model.tenants import GLOBAL_VNID
from ryu_apps.pipelines.openshift.policy import port_range
from ryu_apps.trace.classes import Class
from ryu_apps.trace.endpoints import Endpoint, at_address
from ryu_apps.trace.groups import Group
from ryu_apps.trace.journey import Journey
from ryu_apps.trace.logical_ends import as_seen_by
from ryu_apps.trace.mirrors import Mirrors
from ryu_apps.trace.networks import network_of
from ryu_apps.trace.question import Question, Verdicts
from ryu_apps.trace.report import Connection, Report
from ryu_apps.trace.scene import Pause, set_scene
from ryu_apps.trace.spans import EVERY_PORT, Span, cidrs
from ryu_apps.trace.trace import unenforced

_PAIRS_BETWEEN_PAUSES = 200


def reach(cluster: Cluster, question: Question, pause: Pause = lambda: None) -> Report:
    """The answer for the cluster as it is now, however it changes during a `pause`.

    Every port counts as plugged in: the question is what policy allows.
    """
    notices = unenforced(cluster)
    if hosted := cluster.count(HOST_PODS("")):
        notices.append(f"hostNetwork pods are left out, since no policy governs them: {hosted}")
    scene, sources, destinations, excluded, networks = set_scene(cluster, question, pause)
    for name in (*question.sources, *question.destinations):
        if not any(name in group.answers_to for group in (*sources, *destinations)):
            notices.append(f'nothing here is called "{name}"')
    groups = {group.name: group for group in (*sources, *destinations)}
    members = {name: group.members for name, group in groups.items()}
    rows, columns = ([group.name for group in end] for end in (sources, destinations))
    report = Report([], members, rows, columns, cidrs(excluded), notices, networks)
    with closing(Mirrors(scene, pause=pause, whole=True)) as mirrors:
        tracer = _Tracer(mirrors, question, networks)
        for index, (source, to) in enumerate(report.pairs()):
            report.items.extend(tracer.connections(groups[source], groups[to]))
            if index % _PAIRS_BETWEEN_PAUSES == 0:
                pause()
    return report


class _Tracer:
    """Traces to each class once for every way in which its rules and its clients' rules meet."""

    def __init__(self, mirrors: Mirrors, question: Question, networks: Mapping[str, str]) -> None:
        self._scene, self._journey, self._question = mirrors.cluster, Journey(mirrors), question
        self._known: dict[Hashable, Verdicts] = {}
        self._networks = networks
        self._closed = {
            one for one in networks.values() if not network_of(self._scene, one).gateways
        }
        """The networks that have no way in or out."""

    def connections(self, source: Group, to: Group) -> Iterator[Connection]:
        client, server = source.treated_as, to.treated_as
        networks = {self._networks.get(source.name), self._networks.get(to.name)}
        for protocol in self._question.protocols:
            if len(networks) > 1 and not networks.isdisjoint(self._closed):
                verdicts = [(span, False) for span in self._question.spans(())]
            elif client.ports or server.ports:
                verdicts = self._by_acls(client, server, protocol, leaves=len(networks) > 1)
            else:
                verdicts = self._by_policies(client, server, protocol)
            yield from self._question.connections(source.name, to.name, protocol, verdicts)

    def _by_policies(self, client: Class, server: Class, protocol: str) -> Verdicts:
        sides = _rules_for(client, "Egress", server), _rules_for(server, "Ingress", client)
        opened = tuple(_spans(ports, protocol, server) for ports in sides)
        # Firewalls and egress IPs go by the client's namespace, and tenancy by the two VNIDs.
        tenancy = bool(client.pods), client.vnid == server.vnid, client.vnid == GLOBAL_VNID
        case = server, protocol, opened, tenancy if server.pods else client.namespace
        if case not in self._known:
            edges = [span for spans in opened for span in spans or ()]
            self._known[case] = self._traced(client, server, protocol, edges)
        return self._known[case]

    def _by_acls(self, client: Class, server: Class, protocol: str, *, leaves: bool) -> Verdicts:
        if (case := (client, server, protocol)) not in self._known:
            matches = (acl.spec.match for acl in (*client.acls, *server.acls))
            ports = (one for it in matches if it.protocol == protocol.upper() for one in it.ports)
            edges = [(one.port, one.end_port or one.port) for one in ports]
            if protocol == "udp" and leaves:
                edges += ((one, one) for one in cluster_network(self._scene).tunnel_ports)
            self._known[case] = self._traced(client, server, protocol, edges)
        return self._known[case]

    def _traced(
        self, client: Class, server: Class, protocol: str, edges: Sequence[Span]
    ) -> Verdicts:
        source = self._sample(client, 0)
        target = as_seen_by(self._scene, source, self._sample(server, -1))
        return [
            (span, self._journey.follow(source, target, protocol, span[0] or None).connects)
            for span in self._question.spans(edges)
        ]

    def _sample(self, members: Class, index: int) -> Endpoint:
        if not members.ports:
            return at_address(self._scene, members.samples[index])
        port = members.ports[index]
        return Endpoint(port.name, port.spec.ip6 if self._question.ipv6 else port.spec.ip, port)


def _rules_for(
    own: Class, direction: Direction, peer: Class
) -> list[tuple[PolicyPort, ...]] | None:
    """The ports of each rule that concerns a peer; None if the class is not isolated."""
    if (rules := own.rules.get(direction)) is None:
        return None
    return [rule.ports for rule in rules if not rule.peers or not rule.peers.isdisjoint(peer.peers)]


def _spans(
    rules: list[tuple[PolicyPort, ...]] | None, protocol: str, server: Class
) -> frozenset[Span] | None:
    if rules is None:
        return None
    spans = set() if all(rules) else {EVERY_PORT}
    for port in chain.from_iterable(rules):
        if port.protocol.lower() != protocol:
            continue
        if numbers := port_range(port):
            spans.add((numbers[0], numbers[-1]))
        elif server.pods and (number := server.pods[0].port_named(str(port.port), port.protocol)):
            spans.add((number, number))
    return frozenset(spans)
