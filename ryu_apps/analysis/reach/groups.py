"""The rows and columns of `reach`: workloads, external hosts and outside ranges."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ryu_apps.analysis.reach.guesses import Cases, Guesses
from ryu_apps.analysis.reach.names import OUTSIDE
from ryu_apps.analysis.reach.ranges import EVERY_IPV6, IPV6_START, cidrs_of
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.egress import egress_addresses
from ryu_apps.intent.ipv6_blocks import Ipv6Blocks
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.acls import ACL
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key
from ryu_apps.state.spans import Coverage, Span, address_span, cidrs, merged, without

MANY_WORKLOADS = 100

_NO_HOSTS = ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3")
_PODS_BETWEEN_PAUSES = 2000
_DIGITS = re.compile(r"\d+")


@dataclass(eq=False)
class PortClass:
    """Logical ports that every ACL, route and translation treats alike."""

    acls: list[ACL]
    """Those that guard them."""
    ports: list[LogicalPort] = field(default_factory=list)


class Group(NamedTuple):
    name: str
    members: list[str]
    """Endpoints or CIDRs."""
    treated_as: Class | PortClass
    answers_to: frozenset[str]
    """The names by which a filter chooses it."""
    as_client: Cases | None = None
    """All that it may be as it opens a connection, unless it is logical ports."""
    as_server: Cases | None = None
    nodes: frozenset[str] = frozenset()
    """Where its pods are. An empty name stands for a placement that is not known."""
    is_host: bool = False
    """It has the nodes' addresses."""
    hides_ports: bool = False
    """Its pods are absent, so nothing tells the names of their ports."""
    serves: Mapping[str, list[Span]] | None = None
    """By protocol, the only ports that count."""
    pods: Sequence[Pod] = ()


def names_of(workload: Key, pods: Iterable[Pod]) -> frozenset[str]:
    return frozenset({workload.namespace, workload.path, *(pod.key.path for pod in pods)})


def by_workload(
    view: View, pods: Iterable[Pod], pause: Callable[[], object]
) -> dict[Key, list[Pod]]:
    workloads: dict[Key, list[Pod]] = {}
    for index, pod in enumerate(pods):
        workloads.setdefault(workload_of(view, pod), []).append(pod)
        if index % _PODS_BETWEEN_PAUSES == 0:
            pause()
    return workloads


def folded(workloads: dict[Key, list[Pod]]) -> dict[Key, list[Pod]]:
    """Where there are too many to read, pods with no owner and the same labels count as one."""
    if len(workloads) <= MANY_WORKLOADS:
        return workloads
    owned = {key: pods for key, pods in workloads.items() if key.kind != "Pod"}
    alike: dict[Hashable, list[Pod]] = {}
    for key in workloads.keys() - owned.keys():
        for pod in workloads[key]:
            alike.setdefault((pod.namespace, *sorted(pod.metadata.labels.items())), []).append(pod)
    for pods in alike.values():
        name = abridged(sorted((pod.name for pod in pods), key=naturally))
        owned[Key("Pod", pods[0].namespace, name)] = pods
    return owned


def naturally(name: str) -> str:
    """Sorts web-2 before web-10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(10), name)


def pod_groups(
    workloads: dict[Key, list[Pod]], cases: Callable[[Pod], tuple[Cases, Cases]], guesses: Guesses
) -> Iterator[Group]:
    """A workload is one group, unless policy tells its pods apart."""
    namesakes = Counter(workload.path for workload in workloads)
    for workload in sorted(workloads, key=lambda key: (naturally(key.path), key.kind)):
        parts: dict[tuple[Cases, Cases], list[Pod]] = {}
        for pod in sorted(workloads[workload], key=lambda pod: naturally(pod.name)):
            parts.setdefault(cases(pod), []).append(pod)
        whole = workload.path + f"[{workload.kind}]" * (namesakes[workload.path] > 1)
        is_absent = workload.kind == "Service"
        for (client, server), pods in parts.items():
            name = whole if len(parts) == 1 else f"{whole}[{abridged([pod.name for pod in pods])}]"
            members = [name] if is_absent else [pod.key.path for pod in pods]
            names = names_of(workload, pods) | {name, *[f"svc/{workload.path}"] * is_absent}
            yield Group(
                name, members, client.first, names, client, server,
                frozenset(map(guesses.node_of, pods)), pods[0].spec.host_network, is_absent,
                pods=pods,
            )  # fmt: skip


def abridged(names: Sequence[str]) -> str:
    return names[0] + f"+{len(names) - 1}" * (len(names) > 1)


def never_outside(
    view: View, nodes: Iterable[HostSubnet], more: Iterable[str], *, from_files: bool
) -> list[Span]:
    """The addresses that other ends stand for, and those of no host."""
    network = cluster_network(view)
    taken = [*more, *(address for node in nodes for address in (node.host_ip, *node.egress_ips))]
    taken += egress_addresses(view)
    if not (from_files and is_implied(network)):
        taken.append(network.service_network)
    return merged(map(address_span, (*_NO_HOSTS, *network.cidrs, *taken)))


def outside_groups(
    hosts: Iterable[ExternalHost], classifier: Classifier, excluded: list[Span], guesses: Guesses,
    unresolved: Mapping[str, str], *, every_ipv6: bool,
) -> Iterator[Group]:  # fmt: skip
    """External hosts, the ranges that have an address which is not excluded, and IPv6 ranges."""

    def group(name: str, members: list[str], treated_as: Class, names: Mapping[str, str]) -> Group:
        client, server = guesses.or_named(treated_as, {}), guesses.or_named(treated_as, names)
        answers_to = frozenset({name, "outside", *members})
        return Group(name, members, treated_as, answers_to, client, server)

    for host in sorted(hosts, key=lambda host: host.name):
        yield group(host.name, [host.name], classifier.outside_at(ip_number(host.spec.ip)), {})
    ranges = classifier.outside()
    widest = max(ranges, key=lambda one: sum(last - first for first, last in one.addresses))
    # The stand-in address of a name would leave a hole in the range around it.
    holes = [(number, number) for number in map(ip_number, unresolved.values())]
    around = classifier.coverage.at(0)
    for one in sorted(ranges, key=lambda one: one is widest):
        if fit := next(without(one.addresses, excluded), None):
            is_around = holes and classifier.coverage.at(one.addresses[0][0]) == around
            members = cidrs([*one.addresses, *holes] if is_around else one.addresses)
            name = OUTSIDE if one is widest else abridged(members)
            yield group(name, members, Class(one.sets, addresses=[fit]), unresolved)
    for held, spans in _ipv6_ranges(classifier).items():
        if held or every_ipv6:
            members = cidrs_of(spans)
            yield group(abridged(members), members, Class(held | classifier.outside_host.sets), {})


def _ipv6_ranges(classifier: Classifier) -> dict[frozenset[int], list[Span]]:
    blocks = [
        (number, (IPV6_START + first, IPV6_START + last))
        for one, number in classifier.numbers.items()
        if isinstance(one, Ipv6Blocks)
        for first, last in one.spans
    ]
    coverage, found = Coverage(EVERY_IPV6, blocks), dict[frozenset[int], list[Span]]()
    for piece, held in zip(coverage.pieces, coverage.holders, strict=True):
        found.setdefault(held, []).append(piece)
    return found
