"""Table 60, and the Service calls that must be judged before the node's DNAT."""

from __future__ import annotations

from ryu_apps.intent.evaluate import obstacle_to
from ryu_apps.intent.firewalls import FIRST_PRIORITY
from ryu_apps.intent.policy import restricts_egress, rules_governing, toward_own_node
from ryu_apps.intent.services import Backend, backends
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.actions import goto, load
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, ip, match, to_port
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.openshift.layout import Layout
from ryu_apps.pipelines.openshift.tables import DST_VNID, OUT_PORT, SRC_VNID, TO_NODE, Table
from ryu_apps.resources.kubernetes.pods import HOST_PODS, PODS_IN, Pod
from ryu_apps.resources.kubernetes.services import WITHOUT_SELECTOR, Service, ServicePort
from ryu_apps.resources.openshift.cluster_network import Mode, cluster_network
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID
from ryu_apps.state.resource import every

_ABOVE_FIREWALL_RULES = FIRST_PRIORITY + 1


def service_flows(layout: Layout) -> Output:
    callers = match(SRC_VNID.equals(GLOBAL_VNID)) if layout.mode is Mode.MULTITENANT else match()
    yield Flow(
        Table.SERVICE, 200, callers, *layout.to_node, says="the node's netfilter chooses a backend"
    )
    yield Flow(Table.SERVICE, 0, match(), says="no Service has the address {destination}")
    if layout.mode is Mode.MULTITENANT:
        yield Each(every(Service), _tenant_service, layout)
    if layout.mode is not Mode.SUBNET:
        yield Part(_outside_backends, layout)


def _tenant_service(site: Site, service: Service, layout: Layout) -> Output:
    """By address alone, so that every fragment takes the same path."""
    if service.ip and (vnid := vnid_of(site, service.namespace)) is not None:
        yield Flow(
            Table.SERVICE, 100, ip(nw_dst=service.ip),
            load(DST_VNID, vnid), load(OUT_PORT, layout.tun0),
            goto(Table.POLICY), says="the destination is {owner}, with {dst_vnid}",
        )


def _outside_backends(site: Site, layout: Layout) -> Output:
    """A call that is DNATed to outside the pod network never returns to br0 to be judged.

    So a pod may call such a Service's port only if it may reach all those backends directly.
    """
    if restricts_egress(site):
        yield Each(WITHOUT_SELECTOR(), _guard, layout)
        for namespace in {pod.namespace for pod in site.find(HOST_PODS(""))}:
            yield Each(every(Service, namespace), _guard, layout)


def _guard(site: Site, service: Service, layout: Layout) -> Output:
    network = cluster_network(site)
    for port in service.spec.ports if service.ip else ():
        if outside := tuple(
            one for one in backends(site, service, port) if not network.holds(one.ip)
        ):
            yield Each(
                PODS_IN(site.node, ""), _caller, service.ip, port, outside, layout,
                owner=service.key,
            )


def _caller(
    site: Site, pod: Pod, address: str, port: ServicePort, outside: tuple[Backend, ...],
    layout: Layout,
) -> Output:
    def calling(number: int) -> Match:
        return match(*to_port(port.protocol, number), nw_src=pod.ip)

    rules = rules_governing(site, pod)
    for backend in outside:
        asked = toward_own_node(rules) if backend.ip == layout.host_ip else rules
        if rule := obstacle_to(asked, backend.ip, port.protocol, backend.port):
            says = f"{{owner}} has the backend {backend.ip}:{backend.port}"
            says += f", which {rule.source} forbids"
            yield Flow(Table.SERVICE, 300, match(*calling(port.port), nw_dst=address), says=says)
            if port.node_port:
                by_node = match(TO_NODE.equals(1), *calling(port.node_port))
                yield Flow(Table.FIREWALL, _ABOVE_FIREWALL_RULES, by_node, says=says)
            return


