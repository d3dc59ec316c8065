"""Sorts logical ports into classes that no ACL, route or translation tells apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from ipaddress import ip_address

from msgspec.structs import replace

from ryu_apps.analysis.reach.groups import MANY_WORKLOADS, Group, PortClass, abridged, naturally
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.trace.networks import holder_on, network_of
from ryu_apps.analysis.trace.packets import SOURCE_PORT
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.intent.acls import acls_guarding
from ryu_apps.resources.ovn.acls import ACL, NAMING_GROUP, PortGroup, PortGroupSpec
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Resource, every
from ryu_apps.state.spans import Coverage, Span, address_span

_EVERY_IPV6 = 0, (1 << 128) - 1
_PORTS_BETWEEN_PAUSES = 500


class PortClassifier:
    """Takes its copy of the logical networks at once, so that later changes have no part."""

    def __init__(self, cluster: Cluster, question: Question) -> None:
        self._question = question
        self._switches = list(cluster.find(every(LogicalSwitch)))
        self._routers = list(cluster.find(every(LogicalRouter)))
        self._acls = list(cluster.find(every(ACL)))
        self._groups = list(cluster.find(every(PortGroup)))
        self._ports = {port.name: port for port in cluster.find(every(LogicalPort))}
        self._rules = Cluster([*self._switches, *self._routers, *self._acls, *self._groups])
        self._needed = [
            holder
            for router in self._routers
            for route in router.spec.routes
            for port in router.spec.ports
            if isinstance(holder := holder_on(cluster, port.switch, route.next_hop), LogicalPort)
        ]
        self._balancers = {
            name: one for one in cluster.find(every(LoadBalancer)) for name in one.spec.switches
        }
        self._trackers: dict[tuple[str, str], LogicalPort] = {}
        """By switch and node: a port whose stateful ACL has its neighbours' packets tracked too."""
        for port in self._ports.values() if not all(a.spec.stateful for a in self._acls) else ():
            if any(acl.spec.stateful for acl in acls_guarding(self._rules, port)):
                self._trackers[port.spec.switch, port.spec.node] = port
        self._classes: dict[Hashable, PortClass] = {}
        self._named_at: dict[str, list[tuple[str, LogicalPort]]] = defaultdict(list)
        """By address: the groups whose addresses an ACL names, each with its member there."""

    def notices(self) -> list[str]:
        """Say which source port the verdicts assume, where an ACL could care."""
        names = sorted(acl.name for acl in self._acls if acl.spec.match.source_ports)
        assumed = f"calls are taken to come from port {SOURCE_PORT}, and ACLs match source ports"
        return [f"{assumed}: {listed(names)}"] if names else []

    def blocks(self) -> set[Span]:
        """The ranges of addresses that something treats in its own way."""
        cidrs = [cidr for one in self._switches for cidr in (one.spec.subnet, one.spec.subnet6)]
        for router in self._routers:
            cidrs += (cidr for one in router.spec.routes for cidr in (one.prefix, one.next_hop))
            cidrs += (rule.logical_ip for rule in router.spec.nat)
        for acl in self._acls:
            ends = filter(None, (acl.spec.match.source, acl.spec.match.destination))
            cidrs += (cidr for end in ends for cidr in end.cidrs)
        return {address_span(one) for one in cidrs if one and is_ipv6(one) == self._question.ipv6}

    def own_addresses(self) -> Iterator[str]:
        """The CIDRs that are never outside."""
        yield from (one.spec.subnet for one in self._switches if not one.spec.external)
        for router in self._routers:
            yield from (port.ip for port in router.spec.ports)
            yield from (one for one in router.status.translating if not is_ipv6(one))

    def groups(self, pause: Callable[[], object]) -> list[Group]:
        """One for each port or, where there are too many to read, for each class."""
        memberships: dict[str, list[str]] = defaultdict(list)
        for group in self._groups:
            for name in group.spec.ports:
                memberships[name].append(group.name)
                if self._rules.count(NAMING_GROUP(group.name)):
                    port = self._ports[name]
                    self._named_at[self._address(port)].append((group.name, port))
        coverage = Coverage(_EVERY_IPV6, list(enumerate(self.blocks())))
        question, groups = self._question, []
        wanted = {*question.sources, *question.destinations}
        for index, name in enumerate(sorted(self._ports, key=naturally)):
            port = self._ports[name]
            names = frozenset({name, port.spec.switch, *memberships.get(name, ())})
            left_out = question.sources and question.destinations and names.isdisjoint(wanted)
            if self._address(port) and not left_out:
                groups.append(Group(name, [name], self._class_of(port, coverage), names))
            if index % _PORTS_BETWEEN_PAUSES == 0:
                pause()
        return groups if len(groups) <= MANY_WORKLOADS else _folded(groups, wanted)

    def networks(self, groups: list[Group]) -> dict[str, str]:
        """For each group, a switch that stands for all that routers join to its own."""
        first: dict[str, str] = {}
        for name in sorted(switch.name for switch in self._switches if not switch.spec.external):
            if name not in first:
                first |= dict.fromkeys(network_of(self._rules, name).switches, name)
        return {group.name: first[self._ports[group.members[0]].spec.switch] for group in groups}

    def representatives(self) -> list[Resource]:
        """The logical networks with two ports left of each class, and those that these rely on."""
        nodes: set[str] = set()
        balancers: dict[str, LoadBalancer] = {}
        kept = {port.name: port for port in self._needed}
        for one in self._classes.values():
            one.ports = sorted(one.ports, key=lambda port: port.spec.node not in nodes)[:2]
            nodes.update(port.spec.node for port in one.ports)
            for port in one.ports:
                namesakes = (other for _, other in self._named_at.get(self._address(port), ()))
                kept |= {other.name: other for other in (port, *namesakes)}
                if isinstance(tracker := self._tracker(port, one.acls), LogicalPort):
                    kept[tracker.name] = tracker
                elif tracker:
                    balancers[tracker.name] = tracker
        parents = {port.spec.parent for port in kept.values() if port.spec.parent}
        kept |= {name: self._ports[name] for name in parents}
        groups = (
            replace(one, spec=PortGroupSpec(tuple(filter(kept.__contains__, one.spec.ports))))
            for one in self._groups
        )
        rules = *self._switches, *self._routers, *self._acls, *balancers.values()
        return [*rules, *groups, *kept.values()]

    def _tracker(self, port: LogicalPort, acls: Sequence[ACL]) -> LoadBalancer | LogicalPort | None:
        """What has a port's connections tracked, if its own ACLs are all stateless."""
        if not acls or any(acl.spec.stateful for acl in acls):
            return None
        spec = port.spec
        return self._balancers.get(spec.switch) or self._trackers.get((spec.switch, spec.node))

    def _address(self, port: LogicalPort) -> str:
        return port.spec.ip6 if self._question.ipv6 else port.spec.ip

    def _class_of(self, port: LogicalPort, coverage: Coverage) -> PortClass:
        address, acls = self._address(port), acls_guarding(self._rules, port)
        blocks = coverage.at(int(ip_address(address)))
        named = frozenset(group for group, _ in self._named_at.get(address, ()))
        is_tracked = bool(self._tracker(port, acls))
        treatment = port.spec.switch, frozenset(acl.name for acl in acls), named, blocks, is_tracked
        if not (found := self._classes.get(treatment)):
            found = self._classes[treatment] = PortClass(acls)
        found.ports.append(port)
        return found


def _folded(groups: list[Group], wanted: set[str]) -> list[Group]:
    """Ports that a filter tells apart stay apart."""
    alike: dict[Hashable, list[Group]] = {}
    for group in groups:
        alike.setdefault((group.treated_as, group.answers_to & wanted), []).append(group)
    members = ((ports[0], [one.name for one in ports]) for ports in alike.values())
    return [first._replace(name=abridged(names), members=names) for first, names in members]
