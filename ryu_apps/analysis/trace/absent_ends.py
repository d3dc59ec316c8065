"""Finds or makes a pod, node or address to play each end of a trace that files do not hold."""

from __future__ import annotations

from typing import NamedTuple

from ryu_apps.analysis.reach.names import (
    ANY_POD,
    API_SERVER,
    DNS,
    GENERAL,
    INTERNET,
    NODES,
    OUTSIDE,
    is_any_pod,
    is_cidr,
    terms_of,
)
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import Connection
from ryu_apps.analysis.reach.stand_ins import (
    API_PORTS,
    API_SERVICE,
    api_server,
    platform_namespaces,
    pod_behind,
    podless_services,
    renamed,
)
from ryu_apps.analysis.trace.endpoints import endpoint
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.intent.exposure import Seen, exposures
from ryu_apps.intent.platform import platform_of
from ryu_apps.intent.services import selected_pods
from ryu_apps.intent.witnesses import ANOTHER
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, NetNamespace
from ryu_apps.sources.admission.admit import apply
from ryu_apps.sources.manifests.reader import Manifests
from ryu_apps.state.addresses import contains, ip_text, is_ipv6, prefix_of
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Metadata, Resource, every

_STRANGER = "192.88.99.1"
"""An address that is reserved, and that no example uses."""


class Played(NamedTuple):
    """The question as the tracer takes it."""

    cluster: Cluster
    source: str
    to: str
    protocol: str | None
    port: int | None
    names: tuple[str, str]
    """Of each end that is played by another, the name to show."""
    refusal: str = ""
    """Why the packet never reaches a bridge."""


def played(
    cluster: Cluster, source: str, to: str, protocol: str | None, port: int | None,
    *, from_files: bool,
) -> Played:  # fmt: skip
    """The cluster is a copy, if anything had to be added to it."""
    stage = _StandIns(cluster, from_files=from_files)
    platform = stage.platform
    addresses, api_ports = api_server(cluster)
    if to == API_SERVICE and from_files and not addresses and port in (None, 443):
        to, port = API_SERVER, None
    if source == DNS or to == INTERNET:
        wrong, role = (DNS, "destination") if source == DNS else (INTERNET, "source")
        raise InvalidError(f"{wrong} can only be a {role}")
    if to == DNS and protocol != "icmp":
        protocol, port = protocol or "udp", platform.dns_port if port in (None, 53) else port
    if to == API_SERVER and protocol in (None, "tcp"):
        port = port or (api_ports or API_PORTS)[-1]
    served = {DNS: [platform.dns_port], API_SERVER: api_ports or API_PORTS}.get(to)
    if served and (port not in served or protocol not in (None, "tcp", "udp" * (to == DNS))):
        why = (
            f"{to} stands only for {'DNS' if to == DNS else 'tcp'} on {listed([*map(str, served)])}"
        )
        return Played(cluster, source, to, protocol, port, ("", ""), why)
    server = stage.pod_for(to, "server") or to
    client, refusal = stage.pod_for(source, "client") or source, ""
    if source == INTERNET:
        client, server, protocol, port, refusal = stage.way_in(server, protocol, port)
    if to == API_SERVER and addresses:
        server = addresses[0]
    client, server = stage.host_for(client, server), stage.host_for(server, client)
    names = (source if client != source else "", to if server != to else "")
    return Played(stage.cluster, client, server, protocol, port, names, refusal)


def items_between(
    cluster: Cluster, source: str, to: str, protocol: str, port: int | None, *, from_files: bool
) -> list[Connection]:
    """What `reach` allows between two ends or addresses; for other endpoints, nothing."""
    ports = () if port is None else (port,)
    clients, servers = (("outside" if fields.is_address(end) else end,) for end in (source, to))
    try:
        report = reach(cluster, Question(protocol, ports, clients, servers, from_files=from_files))
    except NotFoundError:
        return []

    def holds(group: str, end: str) -> bool:
        members = report.groups[group]
        if fields.is_address(end):
            return any(is_cidr(one) and contains(one, end) for one in members)
        return end == group or end in members

    allowed = (item for item in report.items if item.allowed)
    return [item for item in allowed if holds(item.source, source) and holds(item.to, to)]


class _StandIns:
    def __init__(self, cluster: Cluster, *, from_files: bool) -> None:
        self.cluster = self._given = cluster
        self.platform, self._from_files = platform_of(cluster), from_files
        self._namespaces = platform_namespaces(cluster, self.platform, from_files=from_files)
        if from_files and self.platform.router:
            self._add()

    def pod_for(self, name: str, role: str) -> str:
        """The pod that plays an end, or nothing if the end is no absent pod."""
        if name == DNS:
            pods = self.cluster.find(every(Pod, self.platform.dns.namespace))
            real = (pod.key.path for pod in pods if pod.ip and self.platform.is_dns(pod))
            return min(real, default="") or self._add_pod(self.platform.dns)
        if is_any_pod(name) and name.endswith(")"):
            return self._any_pod(name, role)
        if name.startswith("(") and name not in GENERAL:
            raise NotFoundError(f"there is no end {name}{fields.suggestion(name, GENERAL)}")
        namespace, _, own = name.removeprefix("svc/").partition("/")
        service = self.cluster.get(Service, own, namespace) if self._from_files else None
        if service and service in podless_services(self.cluster):
            is_called = name.startswith("svc/")
            if is_called or not self._finds(name):
                pod = self._add_pod(pod_behind(service))
                return "" if is_called else pod
        return ""

    def host_for(self, name: str, other: str) -> str:
        """`(nodes)` is played by one that is not the other end's, since that one is exempt."""
        if name not in (NODES, API_SERVER):
            return _STRANGER if name == OUTSIDE else name
        holder = None if other.startswith("(") else endpoint(self.cluster, other).holder
        taken = holder.node if isinstance(holder, Pod) else holder and holder.name
        nodes = (node.name for node in self.cluster.find(every(HostSubnet)) if node.name != taken)
        if not (node := min(nodes, default="")):
            self._add(Node(metadata=Metadata(name=(node := "another-node"))))
        return node

    def way_in(
        self, server: str, protocol: str | None, port: int | None
    ) -> tuple[str, str, str | None, int | None, str]:
        """For `(internet)`: the client that policy sees, the pod, protocol, port and refusal."""
        target = endpoint(self.cluster, server)
        if isinstance(target.holder, Service):
            pods = selected_pods(self.cluster, target.holder)
            server = min((pod.key.path for pod in pods), default="")
        else:
            server = target.name
        ways = sorted(
            (
                one
                for one in exposures(self.cluster)
                if one.pod.path == server and port in (None, one.port)
                if protocol in (None, one.protocol.lower())
            ),
            key=lambda one: (one.port, one.via),
        )
        if not ways:
            what = f"port {port} of {target.name}" if port else target.name
            why = f"no Route, Ingress, Gateway route, Service or hostPort exposes {what}"
            return _STRANGER, target.name, protocol, port, why
        protocol, port = ways[0].protocol.lower(), ways[0].port
        items = items_between(
            self.cluster, INTERNET, server, protocol, port, from_files=self._from_files
        )
        best = min(items, key=lambda item: bool(item.depends), default=None)
        way = next((one for one in ways if best and str(one.via) == best.via), ways[0])
        if way.seen is Seen.NODE:
            return NODES, server, protocol, port, ""
        if way.seen is Seen.CLIENT:
            cidrs = (*(best.within if best else ()), *way.source_ranges, _STRANGER)
            block = prefix_of(next(cidr for cidr in cidrs if not is_ipv6(cidr)))
            return ip_text((block.first + block.last) // 2), server, protocol, port, ""
        return self._proxy(way.seen), server, protocol, port, ""

    def _proxy(self, seen: Seen) -> str:
        if seen is Seen.ROUTER:
            pods = self.cluster.find(every(Pod))
            if real := [pod.key.path for pod in pods if pod.ip and self.platform.is_router(pod)]:
                return min(real)
            if self.platform.router:
                return self._add_pod(self.platform.router)
        return self._any_pod(ANY_POD, "proxy")

    def _any_pod(self, name: str, role: str) -> str:
        home, labels, home_labels = f"any-{role}-namespace", dict[str, str](), dict[str, str]()
        for term in terms_of(name):
            key, equals, value = term.removeprefix("namespace ").partition("=")
            value = "another" if value == ANOTHER else value
            try:
                if term.startswith("namespace ") and not equals:
                    fields.dns_label(name, home := key)
                    continue
                fields.expect(equals, name, "LABEL=VALUE", term)
                fields.label(name, key, value)
            except fields.FieldError as error:
                raise InvalidError(str(error)) from None
            (home_labels if term.startswith("namespace ") else labels)[key] = value
        if home_labels and not self.cluster.get(Namespace, home):
            self._add(Namespace(metadata=Metadata(name=home, labels=home_labels)))
        metadata = Metadata(name=f"any-{role}", namespace=home, labels=labels)
        return self._add_pod(Pod(metadata=metadata))

    def _finds(self, name: str) -> bool:
        try:
            endpoint(self.cluster, name)
        except NotFoundError:
            return False
        return True

    def _add_pod(self, pod: Pod) -> str:
        while self.cluster.at(pod.key):
            pod = renamed(pod, f"{pod.name}-x")
        self._add(pod)
        return pod.key.path

    def _add(self, *resources: Resource) -> None:
        """The platform's namespaces come with the first addition."""
        if self.cluster is self._given:
            self.cluster = self._given.copy()
            is_global = cluster_network(self.cluster).mode is Mode.MULTITENANT
            tenants = (
                NetNamespace(metadata=Metadata(name=one.name), netid=GLOBAL_VNID)
                for one in self._namespaces
                if is_global and not self.cluster.get(NetNamespace, one.name)
            )
            resources = (*self._namespaces, *tenants, *resources)
        draft = Draft(self.cluster)
        apply(draft, Manifests({one.key: one for one in resources}, {}, []))
        self.cluster.apply(draft.changes())
