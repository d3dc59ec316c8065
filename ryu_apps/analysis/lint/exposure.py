"""Checks Services and routes against the policy of the pods behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ryu_apps.analysis.lint.findings import Finding, field_of_peer, listed
from ryu_apps.analysis.lint.scope import Scope, looks_of
from ryu_apps.intent.address_sets import ALL_PODS, AddressSet, Blocks, Pods
from ryu_apps.intent.evaluate import permitted
from ryu_apps.intent.platform import HOST_NETWORK
from ryu_apps.intent.rules import Decision, Side
from ryu_apps.intent.services import selected_pods
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.routes import ROUTES, GatewayRoute
from ryu_apps.resources.kubernetes.services import Service, ServicePort
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.resource import every
from ryu_apps.state.spans import EVERY_ADDRESS, address_span, common, without

Peer = Callable[[AddressSet], bool | None]


class _Backend(NamedTuple):
    pod: Pod
    protocol: str
    port: int

    def admits(self, scope: Scope, client: Peer) -> bool:
        pod = self.pod
        return not pod.needs_port or scope.admits(pod, Side.INGRESS, client, *self[1:], pod)


def _backends(scope: Scope, service: Service, port: ServicePort) -> list[_Backend]:
    """One for each set of labels and port."""
    found: dict[object, _Backend] = {}
    target = port.target_port or port.port
    for pod in selected_pods(scope.cluster, service):
        if number := target if isinstance(target, int) else pod.port_named(target, port.protocol):
            found.setdefault((looks_of(pod), number), _Backend(pod, port.protocol, number))
    return list(found.values())


def _closure(scope: Scope, backends: list[_Backend], client: Peer) -> tuple[str, str] | None:
    """If every backend is closed to a client: their port, and the policies that close them."""
    if not backends or any(backend.admits(scope, client) for backend in backends):
        return None
    rules = (rule for one in backends for rule in scope.rules_governing(one.pod, Side.INGRESS))
    policies = listed(rule.source for rule in rules if rule.action is Decision.DENY)
    return listed(f"{one.protocol} {one.port}" for one in backends), policies


def closed_services(scope: Scope) -> Iterator[Finding]:
    def anybody(addresses: AddressSet) -> bool | None:
        return True if addresses == ALL_PODS else None

    def outsider(addresses: AddressSet) -> bool | None:
        return _holds_nodes(scope, addresses) if isinstance(addresses, Pods) else None

    for service in scope.cluster.find(every(Service)):
        for index, port in enumerate(service.spec.ports):
            backends, field = _backends(scope, service, port), ("spec", "ports", index)
            if closed := _closure(scope, backends, anybody):
                who, peer = "nobody", "its clients"
            elif _is_exposed(service) and (closed := _closure(scope, backends, outsider)):
                who, peer = "nobody from outside the cluster", "an ipBlock, or with no peers"
            else:
                continue
            mend = f"Add an ingress rule for {closed[0]} from {peer}."
            if any(backend.port != port.port for backend in backends):
                mend += f" Policy sees the pods' port, and not the Service's {port.port}."
            message = f"its pods admit {who} on {closed[0]}, under {closed[1]}"
            yield Finding(service.key, field, message, mend)


def closed_routes(scope: Scope) -> Iterator[Finding]:
    routers = [pods[0] for pods in scope.workloads.values() if scope.platform.is_router(pods[0])]
    routers = routers or list(filter(None, [scope.platform.router]))

    def router(addresses: AddressSet) -> bool | None:
        if not isinstance(addresses, Pods):
            return None
        if routers:
            return _holds_nodes(scope, addresses) or any(scope.holds(addresses, r) for r in routers)
        # An unknown controller is in no application's own namespace.
        return False if addresses.namespace else None

    def gateway(_: AddressSet) -> None:
        """A Gateway's proxy may be any pod, also one in the application's namespace."""

    peer = "the namespace of the ingress controller"
    if scope.platform.router:
        peer = 'the namespaces with policy-group.network.openshift.io/ingress: ""'
    for route in scope.cluster.find(ROUTES()):
        is_gateways = isinstance(route, GatewayRoute)
        for target in dict.fromkeys(route.targets()):
            if not (service := scope.cluster.get(Service, target.service, target.namespace)):
                continue
            ports = (port for port in service.spec.ports if route.uses(target, port))
            backends = [backend for port in ports for backend in _backends(scope, service, port)]
            if closed := _closure(scope, backends, gateway if is_gateways else router):
                yield Finding(
                    route.key,
                    ("spec",),
                    f"the pods of {service.key} do not admit the router on {closed[0]}, under "
                    f"{closed[1]}",
                    f"Add an ingress rule for {closed[0]} from "
                    f"{'the pods of the Gateway' if is_gateways else peer}.",
                )


def masqueraded_allowlists(scope: Scope) -> Iterator[Finding]:
    nodes = [
        scope.cluster.require(HostSubnet, node.name).host_ip
        for node in scope.cluster.find(every(Node))
        if not is_implied(node)
    ]

    def is_for_clients(addresses: AddressSet) -> bool:
        """Whether it is a list of addresses, and neither all of them nor one of the nodes."""
        if not isinstance(addresses, Blocks) or not addresses.cidrs:
            return False
        of_nodes = nodes and all(map(addresses.holds, nodes))
        return not of_nodes and any(without([EVERY_ADDRESS], map(address_span, addresses.cidrs)))

    for service in scope.cluster.find(every(Service)):
        if not _is_exposed(service) or service.spec.external_traffic_policy == "Local":
            continue
        fields = {
            (rule.source, field_of_peer(rule, index)): None
            for port in service.spec.ports
            for pod, protocol, number in _backends(scope, service, port)
            if pod.needs_port
            for rule in scope.rules_governing(pod, Side.INGRESS)
            for index, peer in enumerate(rule.peers)
            if is_for_clients(peer)
            and not common(
                permitted([rule._replace(action=Decision.DENY)], protocol, pod), [(number, number)]
            )
        }
        for policy, field in fields:
            yield Finding(
                policy,
                field,
                f"the nodes masquerade outside clients of {service.key}, so this ipBlock sees a "
                "node's address, and a pod's own node is always admitted",
                f"Set externalTrafficPolicy: Local on {service.key}"
                + ", or list the clients in its loadBalancerSourceRanges"
                * (service.spec.type == "LoadBalancer")
                + ".",
            )


def _is_exposed(service: Service) -> bool:
    return service.spec.type in ("NodePort", "LoadBalancer") or bool(service.external_ips)


def _holds_nodes(scope: Scope, pods: Pods) -> bool:
    return pods.pods.selects_all and scope.covers(pods, HOST_NETWORK)
