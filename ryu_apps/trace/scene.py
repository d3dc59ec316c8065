"""The part of a cluster that a question concerns, cut down to two members of each class."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ryu_apps.errors import InvalidError
from ryu_apps.model.cluster import Cluster
from ryu_apps.model.egress import EgressNetworkPolicy
from ryu_apps.model.logical import LogicalPort, LogicalRouter
from ryu_apps.model.network import ClusterNetwork, Mode, cluster_network
from ryu_apps.model.nodes import ExternalHost, HostSubnet
from ryu_apps.model.pods import Pod
from ryu_apps.model.policies import NetworkPolicy
from ryu_apps.model.resource import Resource, every
from ryu_apps.model.tenants import Namespace, NetNamespace
from ryu_apps.trace.classes import Class, Classifier
from ryu_apps.trace.groups import (
    Group,
    by_workload,
    folded,
    names_of,
    never_outside,
    outside_groups,
    pod_groups,
)
from ryu_apps.trace.port_classes import PortClassifier
from ryu_apps.trace.question import Question
from ryu_apps.trace.spans import Span

MAX_GROUPS = 2000
"""At either end."""
MAX_CONNECTIONS = 4_000_000

Pause = Callable[[], object]


class Scene(NamedTuple):
    cluster: Cluster
    sources: list[Group]
    destinations: list[Group]
    excluded: list[Span]
    """The addresses that no outside range stands for."""
    networks: dict[str, str]
    """For the groups that are logical ports."""


def set_scene(cluster: Cluster, question: Question, pause: Pause) -> Scene:
    pods = [] if question.ipv6 else list(cluster.find(every(Pod)))
    nodes, logical = list(cluster.find(every(HostSubnet))), PortClassifier(cluster, question)
    shared = _all_of(cluster, ClusterNetwork, Namespace, NetNamespace, ExternalHost)
    policies = _all_of(cluster, EgressNetworkPolicy)
    if cluster_network(cluster).mode is Mode.NETWORKPOLICY:
        policies += _all_of(cluster, NetworkPolicy)

    workloads = by_workload(cluster, (pod for pod in pods if pod.status.port), pause)
    if question.sources and question.destinations:
        wanted = {*question.sources, *question.destinations}
        workloads = {key: own for key, own in workloads.items() if wanted & names_of(key, own)}
    workloads = folded(workloads)
    _limit(len(workloads), 2 * MAX_GROUPS, "workloads")
    namespaces = {workload.namespace for workload in workloads}
    scene = Cluster()
    for resource in (*shared, *(one for one in policies if one.namespace in namespaces)):
        scene.add(resource.key, resource)
        pause()

    classifier = Classifier(scene, () if question.ipv6 else logical.blocks(), pause)
    excluded, ports = never_outside(scene, nodes, logical.own_addresses()), logical.groups(pause)
    classes = classifier.classify(chain.from_iterable(workloads.values()))
    outside = [] if question.ipv6 else outside_groups(scene, classifier, excluded)
    groups = [*pod_groups(workloads, classes), *ports, *outside]
    sources, destinations = (
        [group for group in groups if not names or group.answers_to.intersection(names)]
        for names in (question.sources, question.destinations)
    )
    _limit(max(len(sources), len(destinations)), MAX_GROUPS, "workloads and ranges at one end")
    _limit(len(sources) * len(destinations) * len(question.ports), MAX_CONNECTIONS, "connections")
    for resource in _cast(classes, logical.cast(), nodes):
        scene.add(resource.key, resource)
    return Scene(scene, sources, destinations, excluded, logical.networks(ports))


def _all_of(cluster: Cluster, *kinds: type[Resource]) -> list[Resource]:
    return [resource for kind in kinds for resource in cluster.find(every(kind))]


def _limit(number: int, most: int, what: str) -> None:
    if number > most:
        raise InvalidError(
            f"the question has {number:,} {what}, and the limit is {most:,};"
            ' narrow it by giving both "from" and "to"'
        )


def _cast(
    classes: Sequence[Class], logical: Sequence[Resource], nodes: Sequence[HostSubnet]
) -> Iterator[Resource]:
    """Leave each class two pods, on as few nodes as may be, since every node must be mirrored."""
    yield from logical
    used = {one.spec.node for one in logical if isinstance(one, LogicalPort | LogicalRouter)}
    for one in classes:
        one.pods = sorted(one.pods, key=lambda pod: (pod.node not in used, pod.node, pod.name))[:2]
        used.update(pod.node for pod in one.pods)
        yield from one.pods
    yield from (node for node in nodes if node.name in used or node.egress_ips)
