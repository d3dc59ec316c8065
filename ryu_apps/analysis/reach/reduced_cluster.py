"""The part of a cluster that a question concerns, cut down to two members of each class."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

from ryu_apps.analysis.reach.groups import (
    Group,
    by_workload,
    folded,
    names_of,
    never_outside,
    outside_groups,
    pod_groups,
)
from ryu_apps.analysis.reach.port_classes import PortClassifier
from ryu_apps.analysis.reach.question import Question
from ryu_apps.errors import InvalidError
from ryu_apps.intent.classes import Classifier
from ryu_apps.intent.policy import shared_inputs
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Resource, every
from ryu_apps.state.spans import Span

MAX_GROUPS = 2000
"""At either end."""
MAX_CONNECTIONS = 4_000_000

Pause = Callable[[], object]


class ReducedCluster(NamedTuple):
    logical: Cluster
    """What traces of the logical networks need, with two ports left of each class."""
    sources: list[Group]
    destinations: list[Group]
    excluded: list[Span]
    """The addresses that no outside range stands for."""
    networks: dict[str, str]
    """For the groups that are logical ports."""


def reduce_cluster(cluster: Cluster, question: Question, pause: Pause) -> ReducedCluster:
    pods = [] if question.ipv6 else list(cluster.find(every(Pod)))
    nodes, logical = list(cluster.find(every(HostSubnet))), PortClassifier(cluster, question)
    shared = _all_of(cluster, ClusterNetwork, Namespace, NetNamespace, ExternalHost)
    shared += shared_inputs(cluster)
    is_enforced = cluster_network(cluster).mode is Mode.NETWORKPOLICY
    policies = _all_of(cluster, NetworkPolicy) if is_enforced else []

    workloads = by_workload(cluster, (pod for pod in pods if pod.status.port), pause)
    if question.sources and question.destinations:
        wanted = {*question.sources, *question.destinations}
        workloads = {key: own for key, own in workloads.items() if wanted & names_of(key, own)}
    workloads = folded(workloads)
    _limit(len(workloads), 2 * MAX_GROUPS, "workloads")
    namespaces = {workload.namespace for workload in workloads}
    reduced = Cluster()
    shared += (node for node in nodes if node.egress_ips)
    for resource in (*shared, *(one for one in policies if one.namespace in namespaces)):
        reduced.add(resource.key, resource)
        pause()

    classifier = Classifier(reduced, namespaces, () if question.ipv6 else logical.blocks(), pause)
    excluded, ports = never_outside(reduced, nodes, logical.own_addresses()), logical.groups(pause)
    classes = classifier.classify(chain.from_iterable(workloads.values()))
    outside = [] if question.ipv6 else outside_groups(reduced, classifier, excluded)
    groups = [*pod_groups(workloads, classes), *ports, *outside]
    sources, destinations = (
        [group for group in groups if not names or group.answers_to.intersection(names)]
        for names in (question.sources, question.destinations)
    )
    _limit(max(len(sources), len(destinations)), MAX_GROUPS, "workloads and ranges at one end")
    _limit(len(sources) * len(destinations) * len(question.ports), MAX_CONNECTIONS, "connections")
    representatives = logical.representatives()
    used = {
        one.spec.node for one in representatives if isinstance(one, LogicalPort | LogicalRouter)
    }
    for resource in (
        *representatives,
        *(one for one in nodes if one.name in used and not one.egress_ips),
    ):
        reduced.add(resource.key, resource)
    return ReducedCluster(reduced, sources, destinations, excluded, logical.networks(ports))


def _all_of(cluster: Cluster, *kinds: type[Resource]) -> list[Resource]:
    return [resource for kind in kinds for resource in cluster.find(every(kind))]


def _limit(number: int, most: int, what: str) -> None:
    if number > most:
        raise InvalidError(
            f"the question has {number:,} {what}, and the limit is {most:,};"
            ' narrow it by giving both "from" and "to"'
        )
