"""The part of a cluster that a question concerns, copied so that later changes have no part."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count
from typing import TYPE_CHECKING

from ryu_apps.analysis.reach.absent_pods import Ruling
from ryu_apps.analysis.reach.groups import by_workload, folded, names_of
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.stand_ins import (
    api_server,
    platform_namespaces,
    pod_behind,
    podless_services,
    renamed,
)
from ryu_apps.errors import InvalidError
from ryu_apps.intent.destinations import NamingPolicy
from ryu_apps.intent.exposure import exposures
from ryu_apps.intent.firewalls import unanswered_names
from ryu_apps.intent.platform import Platform
from ryu_apps.intent.policy import rules_in, shared_inputs, unenforced_kinds
from ryu_apps.resources.dns_names import WILDCARD, WITH_DNS_NAMES
from ryu_apps.resources.external_hosts import ExternalHost, ExternalHostSpec
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.network_policies import NetworkPolicy
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, VNIDS, NetNamespace
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.cluster import Cluster, View
from ryu_apps.state.resource import Key, Metadata, Resource, every

if TYPE_CHECKING:
    from ryu_apps.analysis.reach.port_classes import PortClassifier

MAX_WORKLOADS = 20_000

Pause = Callable[[], object]

_SHARED = (ClusterNetwork, Namespace, NetNamespace, ExternalHost)


class ReducedCluster:
    """Making one copies the cluster at once. Only `reduce` pauses."""

    def __init__(self, cluster: Cluster, question: Question, platform: Platform) -> None:
        self.question, self.platform, self._cluster = question, platform, cluster
        has_pods = not question.ipv6
        self.pods = [pod for pod in cluster.find(every(Pod)) if has_pods and pod.ip]
        beside_dns = cluster.find(every(Pod, platform.dns.namespace)) if has_pods else ()
        self.has_dns = any(pod.ip and platform.is_dns(pod) for pod in beside_dns)
        self.services = list(podless_services(cluster)) if has_pods else []
        self.exposures = list(exposures(cluster)) if has_pods else []
        self.api_addresses, self.api_ports = api_server(cluster)
        self.nodes = list(cluster.find(every(HostSubnet)))
        self.hosts = list(cluster.find(every(ExternalHost)))
        self._shared = [one for kind in _SHARED for one in cluster.find(every(kind))]
        self._shared += shared_inputs(cluster)
        self._policies = list(cluster.find(every(NetworkPolicy)))
        self.unenforced = unenforced(cluster)
        naming = [one for one in cluster.find(WITH_DNS_NAMES()) if isinstance(one, NamingPolicy)]
        self.unanswered = sorted(
            {name for one in naming for name in unanswered_names(cluster, one)}
        )
        self._wildcards = {n for one in naming for n in one.dns_names if n.startswith(WILDCARD)}
        self._added = platform_namespaces(cluster, platform, from_files=question.from_files)
        self.logical: PortClassifier | None = None
        if cluster.count(every(LogicalSwitch)):
            from ryu_apps.analysis.reach import port_classes  # it is slow to import

            self.logical = port_classes.PortClassifier(cluster, question)

    def reduce(self, pause: Pause) -> Ruling:
        """Choose the workloads, and gather the rules that concern them in `view`."""
        question = self.question
        wanted = {*question.sources, *question.destinations}
        from_outside = self.exposures and "outside" in question.sources
        self.is_narrow = bool(question.sources and question.destinations) and not (
            from_outside or any(name.startswith(("(", "svc/")) for name in wanted)
        )
        """Whether only the namespaces that the question names are looked at."""
        if self.is_narrow:
            homes = {name.partition("/")[0] for name in wanted}
            near = self._workloads([p for p in self.pods if p.metadata.namespace in homes], pause)
            workloads = {key: own for key, own in near.items() if wanted & names_of(key, own)}
        else:
            workloads = self._workloads(self.pods, pause)
        self.workloads = folded(workloads)
        limit(len(self.workloads), MAX_WORKLOADS, "workloads")
        self._homes = wanted | {key.namespace for key in self.workloads}

        self.view = view = Cluster()
        policies = (one for one in self._policies if self.has(one.namespace))
        for resource in (*self._shared, *self.nodes, *policies):
            view.add(resource.key, resource)
            pause()
        self._vnids = count(VNIDS[-1] + 1)
        for namespace in self._added:
            view.remove(namespace.key)
            self.add_namespace(namespace, GLOBAL_VNID)
        names = sorted({*self.unanswered, *self._wildcards}) if question.from_files else ()
        self.unresolved = {name: ip_text(number) for number, name in enumerate(names, 1)}
        """For each DNS name that nothing has resolved, an address of no host to stand for it."""
        for name, address in self.unresolved.items():
            host = ExternalHost(metadata=Metadata(name=name), spec=ExternalHostSpec(ip=address))
            view.add(host.key, host)
        return Ruling(view, [rule for name in self.namespaces() for rule in rules_in(view, name)])

    def _workloads(self, pods: list[Pod], pause: Pause) -> dict[Key, list[Pod]]:
        """Those of some pods, and one for each Service whose pods are absent."""
        workloads = by_workload(self._cluster, pods, pause)
        for service in self.services:
            workloads[service.key] = [renamed(pod_behind(service), f"({service.name})")]
        return workloads

    def names(self, pause: Pause) -> set[str]:
        """Those of every workload and of its namespace, to suggest in place of a misspelt one."""
        keys = self._workloads(self.pods, pause)
        return {key.path for key in keys} | {key.namespace for key in keys}

    def has(self, namespace: str) -> bool:
        """Whether the question concerns a namespace."""
        return not self.is_narrow or namespace in self._homes

    def namespaces(self) -> list[str]:
        return [one.name for one in self.view.find(every(Namespace)) if self.has(one.name)]

    def add_namespace(self, namespace: Namespace, vnid: int | None = None) -> None:
        """Add one that the cluster lacks. Unless it is global, it is a tenant of its own."""
        if not self.view.at(namespace.key):
            self.view.add(namespace.key, namespace)
        if not self.view.get(NetNamespace, namespace.name):
            netid = next(self._vnids) if vnid is None else vnid
            tenant = NetNamespace(metadata=Metadata(name=namespace.name), netid=netid)
            self.view.add(tenant.key, tenant)

    def for_traces(self) -> Cluster:
        """What traces of the logical networks need, with two ports left of each class."""
        kept: Iterable[Resource] = self.logical.representatives() if self.logical else ()
        used = {one.spec.node for one in kept if isinstance(one, LogicalPort | LogicalRouter)}
        nodes = (one for one in self.nodes if one.name in used or one.egress_ips)
        return Cluster([*self._shared, *kept, *nodes])


def unenforced(view: View) -> list[str]:
    """A notice for each kind of policy that is there to no effect."""
    why = f"not enforced in {cluster_network(view).mode.short} mode"
    return [f"{kind} is {why}, so it has no part in this result" for kind in unenforced_kinds(view)]


def limit(number: int, most: int, what: str) -> None:
    if number > most:
        raise InvalidError(
            f"the question has {number:,} {what}, and the limit is {most:,};"
            ' narrow it by giving both "from" and "to"'
        )
