"""Admits Services, which get an address and node ports, and the lists of their endpoints."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ryu_apps.intent.frontends import (
    external_frontends,
    frontends_at,
    host_frontends,
    is_external,
)
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.endpoints import (
    Endpoints,
    EndpointSlice,
    Listing,
    check_endpoints,
    check_slice,
    tidy_slice,
)
from ryu_apps.resources.kubernetes.pods import WITH_HOST_PORTS, Pod
from ryu_apps.resources.kubernetes.services import (
    NODE_PORTS,
    ON_NODE_PORT,
    Service,
    ServicePort,
    check_service,
    tidy_service,
)
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.state.addresses import contains, ip_number, is_ipv6
from ryu_apps.state.pools import allocate, free_addresses, host_numbers
from ryu_apps.state.resource import AT_ADDRESS, every


def admit(write: Write) -> None:
    draft = write.draft
    if write.network_changed:
        for kind in (Service, Endpoints, EndpointSlice):
            write.give_again(draft.find(every(kind)))
    if write.given(Service):
        _admit_services(write)
    listings: list[Listing] = [*write.given(Endpoints), *write.given(EndpointSlice)]
    for listing in listings:
        _check_targets(write, listing)
        draft.put(listing)
    _note_rivals(write)


def _admit_services(write: Write) -> None:
    draft = write.draft
    services = write.make_way([_keeping(write, service) for service in write.given(Service)])
    for service in services:
        if service.ip:
            write.claim(service, "spec.clusterIP", service.ip, AT_ADDRESS(service.ip))
        for index, port in enumerate(service.spec.ports):
            if number := port.node_port:
                write.claim(service, f"spec.ports[{index}].nodePort", number, ON_NODE_PORT(number))
        _note_oddities(write, service)
        draft.put(service)
    # The first address is by custom the Kubernetes API's, which a later write may bring.
    numbers = host_numbers(write.network.service_network)
    addresses = free_addresses(draft, numbers[1:] or numbers)
    node_ports = allocate(draft, NODE_PORTS, ON_NODE_PORT)
    for service in services:
        _complete(write, service, addresses, node_ports)


def _keeping(write: Write, service: Service) -> Service:
    """The Service with the address and node ports that it declares or had before."""
    spec, cluster = service.spec, write.network
    old = write.old(Service, service.name, service.namespace)
    usable, address = host_numbers(cluster.service_network), spec.cluster_ip
    if service.ip and (is_ipv6(address) or ip_number(address) not in usable):
        address = ""
    if not address and old and old.ip and spec.type != "ExternalName":
        if ip_number(old.ip) in usable:
            address = old.ip
        elif not write.starting:
            problem = f"{old.ip} would lie outside {cluster.service_network} of {cluster.key}"
            raise write.conflict(service, f"spec.clusterIP: {problem}")
    if service.ip and address != service.ip:
        what = f"given other addresses, as their clusterIP is not in {cluster.service_network}"
        write.notice(what, service.key)
    ports = spec.ports
    if old and spec.allocates_node_ports:
        ports = tuple(_keeping_node_ports(ports, old.spec.ports))
    return replace(service, spec=replace(spec, cluster_ip=address, ports=ports))


def _keeping_node_ports(
    ports: tuple[ServicePort, ...], old: tuple[ServicePort, ...]
) -> Iterator[ServicePort]:
    """A port keeps the node port of the old one with its name, or else with its number."""
    used = {(port.protocol, port.node_port) for port in ports}
    for port in ports:
        alike = [was for was in old if port.name and was.name == port.name]
        alike += [was for was in old if (was.protocol, was.port) == (port.protocol, port.port)]
        kept = (was.node_port for was in alike if (port.protocol, was.node_port) not in used)
        number = port.node_port or next(kept, 0)
        used.add((port.protocol, number))
        yield replace(port, node_port=number)


def _complete(
    write: Write, service: Service, addresses: Iterator[str], node_ports: Iterator[int]
) -> None:
    spec = service.spec
    if not spec.cluster_ip and spec.type != "ExternalName":
        if not (address := next(addresses, None)):
            block = f"{write.network.service_network} of {write.network.key}"
            raise write.conflict(service, f"spec.clusterIP: no address is left in {block}")
        spec = replace(spec, cluster_ip=address)
        write.draft.put(replace(service, spec=spec))
    for index, port in enumerate(spec.ports):
        if spec.allocates_node_ports and not port.node_port:
            if not (number := next(node_ports, None)):
                problem = f"all from {NODE_PORTS[0]} to {NODE_PORTS[-1]} are in use"
                raise write.conflict(service, f"spec.ports[{index}].nodePort: {problem}")
            ports = (*spec.ports[:index], replace(port, node_port=number), *spec.ports[index + 1 :])
            spec = replace(spec, ports=ports)
            write.draft.put(replace(service, spec=spec))


def _note_oddities(write: Write, service: Service) -> None:
    cluster = write.network
    if any(port.node_port and port.node_port not in NODE_PORTS for port in service.spec.ports):
        usual = f"{NODE_PORTS[0]}-{NODE_PORTS[-1]}"
        what = f"given a nodePort outside {usual}, which a cluster's --service-node-port-range"
        write.notice(f"{what} must allow", service.key)
    for address in (*service.external_ips, *service.load_balancer_ips):
        if not is_external(cluster, address):
            what = "not served at an external address that is a pod's, a Service's or no host's"
            write.notice(what, f"{service.key} ({address})")


def _note_rivals(write: Write) -> None:
    """Kubernetes lets two resources ask for one address and port. Only one can have it."""
    draft = write.draft
    pods = write.given(Pod) if draft.count(WITH_HOST_PORTS("")) else ()
    asked: set[tuple[str, str, int]] = set()
    for given in (*write.given(Service), *pods):
        match draft.at(given.key):
            case Service() as service:
                frontends = external_frontends(draft, service)
            case Pod() as pod:
                frontends = host_frontends(draft, pod)
            case _:
                continue
        asked.update((one.address, one.protocol, one.port) for one in frontends)
    for address, protocol, port in sorted(asked):
        winner, *losers = frontends_at(draft, address, protocol, port)
        for loser in losers:
            subject = f"{loser.owner} ({protocol} {address}:{port} goes to {winner.owner})"
            write.notice("not served at an address and port that another has", subject)


def _check_targets(write: Write, listing: Listing) -> None:
    cluster = write.network
    for group in listing.groups():
        tunnels = {port.port for port in group.ports if port.protocol == "UDP"}
        tunnels &= cluster.tunnel_ports
        for address in (endpoint.ip for endpoint in group.endpoints if endpoint.ip):
            if tunnels and not cluster.is_for_pods(address):
                problem = f"is no pod's, and UDP {min(tunnels)} there could forge tunnel packets"
                raise write.invalid(listing, f"the endpoint {address} {problem}")
            if contains(cluster.service_network, address):
                block = f"the service range {cluster.service_network} of {cluster.key}"
                what = f"calls are refused to endpoints that lie in {block}"
                write.notice(what, f"{listing.key} ({address})")


GROUP = Group(
    admit,
    (
        Handler(
            Service,
            ("svc",),
            tidy=tidy_service,
            check=check_service,
            check_name=fields.dns_label,
            reads_status=True,
        ),
        Handler(Endpoints, ("ep",), check=check_endpoints),
        Handler(EndpointSlice, tidy=tidy_slice, check=check_slice),
    ),
)
