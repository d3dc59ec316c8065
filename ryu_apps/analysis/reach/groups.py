"""The rows and columns of `reach`: workloads, external hosts and outside ranges."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.egress import egress_addresses
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.acls import ACL
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Key, every
from ryu_apps.state.spans import Span, address_span, cidrs, merged, without

OUTSIDE = "(outside)"
MANY_WORKLOADS = 100

_NO_HOSTS = ("0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3")
_PODS_BETWEEN_PAUSES = 2000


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
    return re.sub(r"\d+", lambda digits: digits[0].zfill(10), name)


def pod_groups(workloads: dict[Key, list[Pod]], classes: Sequence[Class]) -> Iterator[Group]:
    """A workload is one group, unless policy tells its pods apart."""
    class_at = {pod.ip: one for one in classes for pod in one.pods}
    namesakes = Counter(workload.path for workload in workloads)
    for workload in sorted(workloads, key=lambda key: (naturally(key.path), key.kind)):
        parts: dict[Class, list[Pod]] = {}
        for pod in sorted(workloads[workload], key=lambda pod: naturally(pod.name)):
            parts.setdefault(class_at[pod.ip], []).append(pod)
        whole = workload.path + f"[{workload.kind}]" * (namesakes[workload.path] > 1)
        for treated_as, pods in parts.items():
            name = whole if len(parts) == 1 else f"{whole}[{abridged([pod.name for pod in pods])}]"
            members = [pod.key.path for pod in pods]
            yield Group(name, members, treated_as, names_of(workload, pods) | {name})


def abridged(names: Sequence[str]) -> str:
    return names[0] + f"+{len(names) - 1}" * (len(names) > 1)


def never_outside(view: View, nodes: Iterable[HostSubnet], more: Iterable[str]) -> list[Span]:
    """The nodes' addresses are among these, since a pod's own node is exempt from policy."""
    network = cluster_network(view)
    taken = [*more, *(address for node in nodes for address in (node.host_ip, *node.egress_ips))]
    taken += egress_addresses(view)
    return merged(map(address_span, (*_NO_HOSTS, *network.cidrs, network.service_network, *taken)))


def outside_groups(view: View, classifier: Classifier, excluded: list[Span]) -> list[Group]:
    """External hosts, then the ranges that have an address which is not excluded."""
    hosts = sorted(view.find(every(ExternalHost)), key=lambda host: host.name)
    groups = []
    for host in hosts:
        treated_as = classifier.outside_at(ip_number(host.spec.ip))
        groups.append(Group(host.name, [host.name], treated_as, frozenset({host.name, "outside"})))

    ranges = classifier.outside()
    widest = max(ranges, key=lambda one: sum(last - first for first, last in one.addresses))
    for one in sorted(ranges, key=lambda one: one is widest):
        if fit := next(without(one.addresses, excluded), None):
            members = cidrs(one.addresses)
            name = OUTSIDE if one is widest else abridged(members)
            treated_as = Class(one.sets, addresses=[fit])
            groups.append(Group(name, members, treated_as, frozenset({name, "outside", *members})))
    return groups
