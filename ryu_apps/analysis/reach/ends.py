"""Makes every end of a question: the input's workloads and ranges, and those that it lacks."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ryu_apps.analysis.reach.absent_pods import AbsentPod
from ryu_apps.analysis.reach.groups import Group, never_outside, outside_groups, pod_groups
from ryu_apps.analysis.reach.guesses import NO_ADDRESS, Cases, Guesses
from ryu_apps.analysis.reach.names import ANY_POD, API_SERVER, DNS, INTERNET, NODES, OUTSIDE
from ryu_apps.analysis.reach.reduced_cluster import Pause, ReducedCluster
from ryu_apps.analysis.reach.stand_ins import API_PORTS, API_SERVICE, renamed
from ryu_apps.intent.address_sets import Pods
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.exposure import Exposure
from ryu_apps.intent.platform import DNS_PROTOCOLS, holds_nodes
from ryu_apps.intent.rules import Side
from ryu_apps.resources.kubernetes.pods import Pod, PodStatus
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import Key, Metadata
from ryu_apps.state.spans import Span

_ROUTER = "(router)"
_UNPLACED = PodStatus(pod_ip=NO_ADDRESS, port="none")


class Entrances(NamedTuple):
    """The ways in from outside, and the clients that policy may see on them."""

    exposures: list[Exposure]
    nodes: Group
    routers: list[Group]
    """Empty if nothing tells which pods they are."""
    routers_differ: str
    """What a verdict depends on, if policy tells the routers apart."""
    strangers: list[Group]
    """The absent pods that could be a proxy: those of namespaces that have no pod in the input."""
    outside: list[Group]
    excluded: list[Span]


class Ends:
    """`absent` has the clients, and the servers, that stand for pods which are not in the input."""

    def __init__(
        self, reduced: ReducedCluster, absent: Sequence[list[AbsentPod]], pause: Pause,
        *, every_ipv6: bool = False,
    ) -> None:  # fmt: skip
        self._reduced, question, logical = reduced, reduced.question, reduced.logical
        view = reduced.view
        for one in (*absent[0], *absent[1]):
            reduced.add_namespace(one.namespace)
        homes = {*reduced.namespaces(), *(one.namespace.name for one in (*absent[0], *absent[1]))}
        homes.update(one.name for one in reduced.platform.namespaces)
        blocks = logical.blocks() if logical and not question.ipv6 else ()
        self.classifier = classifier = Classifier(view, sorted(homes), blocks, pause)
        self.guesses = Guesses(
            view, classifier, reduced.nodes, reduced.pods, from_files=question.from_files
        )
        self.host_network = frozenset(
            number for one, number in classifier.numbers.items() if holds_nodes(view, one)
        )
        """The sets of pods that, in a NetworkPolicy, admit the nodes too."""
        self._host = Class(classifier.outside_host.sets | self.host_network)
        self._hosts: dict[str, tuple[Cases, Cases]] = {}
        stand_ins = {one.name: _pod_for(one) for one in (*absent[0], *absent[1])}
        stand_ins[DNS] = renamed(reduced.platform.dns, DNS)
        if reduced.platform.router:
            stand_ins[_ROUTER] = renamed(reduced.platform.router, _ROUTER)
        pods = [pod for own in reduced.workloads.values() for pod in own]
        self._classify([*pods, *stand_ins.values()])

        self.workloads = list(pod_groups(reduced.workloads, self._cases, self.guesses))
        self.ports = logical.groups(pause) if logical else []
        own = logical.own_addresses() if logical else ()
        self.excluded = never_outside(view, reduced.nodes, own, from_files=question.from_files)
        self._outside = [] if question.ipv6 else list(outside_groups(
            reduced.hosts, classifier, self.excluded, self.guesses, reduced.unresolved,
            every_ipv6=every_ipv6,
        ))  # fmt: skip
        self._pods = {name: self._stand_in(name, pod) for name, pod in stand_ins.items()}
        self.absent = tuple([self._pods[one.name] for one in end] for end in absent)
        self._labelled = {name for name, pod in stand_ins.items() if pod.metadata.labels}
        self._nodes = self._on_hosts(NODES, *self._on_node(""))

    def at_each_end(self, *, with_twins: bool) -> tuple[list[Group], list[Group]]:
        """The sources and the destinations.

        An absent pod that is just like one in the input is left out, unless `with_twins`.
        """
        present = [*self.workloads, *self.ports]
        if not self.absent[0]:
            return [*present, *self._outside], [*present, *self._outside]
        clients, servers = self.absent
        if not with_twins:
            clients, servers = (
                self._unlike(clients, clients=True),
                self._unlike(servers, clients=False),
            )
        api, dns = self._api_server(), [] if self._reduced.has_dns else [self._dns()]
        names = frozenset({INTERNET, "outside"})
        internet = [Group(INTERNET, [INTERNET], self._host, names)]
        return (
            [*present, *clients, api, self._nodes, *internet, *self._outside],
            [*present, *servers, *dns, api, self._nodes, *self._outside],
        )

    def _unlike(self, absent: list[Group], *, clients: bool) -> list[Group]:
        """Those that have no twin, and those of namespaces that a rule admits whole."""
        twins, anybody = self.twins[not clients], absent[0].as_client
        by_selector = {n for one, n in self.classifier.numbers.items() if isinstance(one, Pods)}
        whole = self._named(clients=clients) & by_selector
        whole -= anybody.sets if anybody else set()
        return [
            one
            for one in absent
            if one.name == ANY_POD
            or one.name not in twins
            or (one.name not in self._labelled and one.as_client and whole & one.as_client.sets)
        ]

    def _named(self, *, clients: bool) -> set[int]:
        """The address sets that rules ask a client, or a server, to be in."""
        rules = (rule for one in set(self._classes.values()) for rule in one.rules)
        return {n for rule, peers in rules if (rule.side is Side.INGRESS) == clients for n in peers}

    @cached_property
    def twins(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """For absent clients, and for absent servers, the workloads that rules treat alike."""
        return self._twins(self.absent[0], clients=True), self._twins(self.absent[1], clients=False)

    def echoes(self) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        """As `twins`, with the other ends whose change is no news beside another's."""
        clients, servers = deepcopy(self.twins)
        for one in self.absent[1]:
            if self._reduced.platform.dns.namespace in one.answers_to:
                servers.setdefault(one.name, []).append(DNS)
        clients[API_SERVER] = [NODES]
        for one in self._outside:
            if (
                is_ipv6(one.members[0])
                and one.as_client
                and not one.as_client.sets - self._host.sets
            ):
                clients[one.name] = servers[one.name] = [OUTSIDE]
        return clients, servers

    def entrances(self) -> Entrances:
        platform, workloads = self._reduced.platform, self._reduced.workloads
        known = {p.key.path for own in workloads.values() for p in own if platform.is_router(p)}
        routers = [one for one in self.workloads if one.members[0] in known]
        differ = "which of the ingress controller's pods takes it"
        if not routers and platform.router:
            routers = [self._pods[_ROUTER], self._nodes]
            differ = "whether the routers use the host's network"
        homes = {key.namespace for key in workloads}
        strangers = [one for one in self.absent[0] if homes.isdisjoint(one.answers_to)]
        return Entrances(
            self._reduced.exposures, self._nodes, routers, differ, strangers, self._outside,
            self.excluded,
        )  # fmt: skip

    def _classify(self, pods: Iterable[Pod]) -> None:
        """Classify each by its address only where that is a fact."""
        self._copies: dict[Key, Pod] = {}
        for pod in pods:
            if not pod.spec.host_network:
                status = pod.status if pod.status.port else _UNPLACED
                if (address := self.guesses.address_of(pod)) != status.pod_ip:
                    status = replace(status, pod_ip=address)
                self._copies[pod.key] = pod if status is pod.status else replace(pod, status=status)
        classes = self.classifier.classify(self._copies.values())
        self._classes = {pod.key: one for one in classes for pod in one.pods}

    def _cases(self, pod: Pod) -> tuple[Cases, Cases]:
        if pod.spec.host_network:
            return self._on_node(self.guesses.node_of(pod))
        cases = self.guesses.of_pod(self._copies[key := pod.key], self._classes[key])
        return cases, cases

    def _on_node(self, name: str) -> tuple[Cases, Cases]:
        """As a client and as a server. Only its address admits a connection to a node."""
        if name not in self._hosts:
            self._hosts[name] = (
                self.guesses.of_nodes([name], self._host, sending=True),
                self.guesses.of_nodes([name], self.classifier.outside_host, sending=False),
            )
        return self._hosts[name]

    def _stand_in(self, name: str, pod: Pod) -> Group:
        client, server = self._cases(pod)
        names = {name, ANY_POD, pod.namespace} if name.startswith(ANY_POD[:-1]) else {name}
        return Group(name, [name], client.first, frozenset(names), client, server, hides_ports=True)

    def _dns(self) -> Group:
        port = self._reduced.platform.dns_port
        serves = {protocol: [(port, port)] for protocol in map(str, DNS_PROTOCOLS)}
        return self._pods[DNS]._replace(hides_ports=False, serves=serves)

    def _api_server(self) -> Group:
        reduced = self._reduced
        client, server = self._on_node("")
        if reduced.api_addresses:
            server = self.guesses.at(reduced.api_addresses, self.classifier.outside_host)
        ports = [(port, port) for port in reduced.api_ports or API_PORTS]
        names = frozenset({API_SERVER, API_SERVICE})
        group = self._on_hosts(API_SERVER, client, server)
        return group._replace(answers_to=names, serves={"TCP": ports})

    def _on_hosts(self, name: str, client: Cases, server: Cases) -> Group:
        return Group(name, [name], client.first, frozenset({name}), client, server, is_host=True)

    def _twins(self, absent: Sequence[Group], *, clients: bool) -> dict[str, list[str]]:
        ends = [one for one in (*self.workloads, *absent) if not one.is_host]
        named = self._named(clients=clients)
        present: dict[Hashable, list[str]] = {}
        found: dict[str, list[str]] = {}
        for one, treatment in zip(ends, _treatments(ends, named, clients=clients), strict=True):
            if one.name[0] != "(":
                present.setdefault(treatment, []).append(one.name)
            elif treatment in present:
                found[one.name] = present[treatment][:2]
        return found


def _treatments(ends: Iterable[Group], named: set[int], *, clients: bool) -> Iterator[Hashable]:
    """All that decides how each fares as a client, or as a server."""
    for end in ends:
        assert end.as_client
        one = end.as_client.first
        own = (rule.source for rule, _ in one.rules if (rule.side is Side.INGRESS) != clients)
        yield end.as_client.sets & named, frozenset(own), one.is_closed, one.has_exit or not clients


def _pod_for(absent: AbsentPod) -> Pod:
    name, namespace, labels = absent
    return Pod(metadata=Metadata(name=name, namespace=namespace.name, labels=labels))
