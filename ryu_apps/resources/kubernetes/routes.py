"""Route, Ingress and the Gateway API's routes: the Services that they open to the outside."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.services import ServicePort
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT
from ryu_apps.state.resource import Index, Lookup, Resource, Value

ROUTES: Index[AnyRoute] = Index()
"""(): those of every kind."""


class RouteTarget(NamedTuple):
    """A Service that a route leads to."""

    namespace: str
    service: str
    port: int | str = 0
    """The number or name of one of its ports, or 0 for all."""


class AnyRoute(Resource, frozen=True):
    """Has a proxy in the cluster pass clients from outside on to Services."""

    namespaced: ClassVar[bool] = True

    def targets(self) -> Iterator[RouteTarget]:
        raise NotImplementedError

    def uses(self, target: RouteTarget, port: ServicePort) -> bool:
        """Whether a target means this port of its Service."""
        return port.protocol == "TCP" and target.port in (0, port.port, port.name)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield ROUTES()


class BackendRef(Value, frozen=True):
    name: str
    kind: str = "Service"
    namespace: str = ""
    port: int = 0
    weight: int = 1

    @property
    def is_served(self) -> bool:
        return self.kind in ("", "Service") and self.weight > 0


class RoutePort(Value, frozen=True):
    target_port: int | str = 0


class RouteSpec(Value, frozen=True):
    to: BackendRef
    host: str = ""
    alternate_backends: tuple[BackendRef, ...] = ()
    port: RoutePort = RoutePort()


class Route(AnyRoute, frozen=True):
    api_version: ClassVar[str] = "route.openshift.io/v1"
    plural: ClassVar[str] = "routes"

    spec: RouteSpec

    def targets(self) -> Iterator[RouteTarget]:
        for backend in (self.spec.to, *self.spec.alternate_backends):
            if backend.is_served:
                yield RouteTarget(self.namespace, backend.name, self.spec.port.target_port)

    def uses(self, target: RouteTarget, port: ServicePort) -> bool:
        """A Route's number is the pods' port, which only the pods can tell if it has a name."""
        on_pods = port.target_port or port.port
        by_number = isinstance(target.port, int) and isinstance(on_pods, str)
        return port.protocol == "TCP" and (by_number or target.port in (0, on_pods, port.name))

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield SIGNS_OF_OPENSHIFT()


class IngressPort(Value, frozen=True):
    number: int = 0
    name: str = ""


class IngressService(Value, frozen=True):
    name: str
    port: IngressPort = IngressPort()


class IngressBackend(Value, frozen=True):
    service: IngressService | None = None
    service_name: str = ""
    """With `servicePort`, the form from before v1."""
    service_port: int | str = 0


class IngressPath(Value, frozen=True):
    backend: IngressBackend


class IngressHttp(Value, frozen=True):
    paths: tuple[IngressPath, ...] = ()


class IngressHost(Value, frozen=True):
    host: str = ""
    http: IngressHttp = IngressHttp()


class IngressSpec(Value, frozen=True):
    default_backend: IngressBackend = IngressBackend()
    backend: IngressBackend = IngressBackend()
    """`defaultBackend`, from before v1."""
    rules: tuple[IngressHost, ...] = ()


class Ingress(AnyRoute, frozen=True):
    api_version: ClassVar[str] = "networking.k8s.io/v1"
    plural: ClassVar[str] = "ingresses"

    spec: IngressSpec = IngressSpec()

    def targets(self) -> Iterator[RouteTarget]:
        by_path = (path.backend for rule in self.spec.rules for path in rule.http.paths)
        for backend in (self.spec.default_backend, self.spec.backend, *by_path):
            if service := backend.service:
                port = service.port.number or service.port.name or 0
                yield RouteTarget(self.namespace, service.name, port)
            elif backend.service_name:
                yield RouteTarget(self.namespace, backend.service_name, backend.service_port)


class ParentRef(Value, frozen=True):
    name: str = ""
    kind: str = "Gateway"


class GatewayRule(Value, frozen=True):
    backend_refs: tuple[BackendRef, ...] = ()


class GatewayRouteSpec(Value, frozen=True):
    parent_refs: tuple[ParentRef, ...] = ()
    rules: tuple[GatewayRule, ...] = ()


class GatewayRoute(AnyRoute, frozen=True):
    api_version: ClassVar[str] = "gateway.networking.k8s.io/v1"
    protocol: ClassVar[str] = "TCP"

    spec: GatewayRouteSpec = GatewayRouteSpec()

    def targets(self) -> Iterator[RouteTarget]:
        """One whose only parents are Services steers a mesh, and lets nobody in."""
        if any(parent.kind != "Service" for parent in self.spec.parent_refs):
            for backend in (one for rule in self.spec.rules for one in rule.backend_refs):
                if backend.is_served:
                    namespace = backend.namespace or self.namespace
                    yield RouteTarget(namespace, backend.name, backend.port)

    def uses(self, target: RouteTarget, port: ServicePort) -> bool:
        return port.protocol == self.protocol and target.port in (0, port.port)


class HTTPRoute(GatewayRoute, frozen=True):
    plural: ClassVar[str] = "httproutes"


class GRPCRoute(GatewayRoute, frozen=True):
    plural: ClassVar[str] = "grpcroutes"


class TLSRoute(GatewayRoute, frozen=True):
    plural: ClassVar[str] = "tlsroutes"


class TCPRoute(GatewayRoute, frozen=True):
    plural: ClassVar[str] = "tcproutes"


class UDPRoute(GatewayRoute, frozen=True):
    plural: ClassVar[str] = "udproutes"
    protocol: ClassVar[str] = "UDP"


ROUTE_KINDS = (Route, Ingress, HTTPRoute, GRPCRoute, TLSRoute, TCPRoute, UDPRoute)


def check_route(route: AnyRoute) -> None:
    for target in route.targets():
        fields.loose_name("spec: a backend's name", target.service)
        if target.port and isinstance(target.port, int):
            fields.port(f"spec: the port of {target.service}", target.port)
