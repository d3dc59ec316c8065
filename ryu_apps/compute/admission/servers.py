"""Admits servers, and keeps their ports and networks from being taken from under them."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.compute import claims
from ryu_apps.compute.admission import catalogue, compute_nodes
from ryu_apps.compute.resources.compute_nodes import MAX_CELLS
from ryu_apps.compute.resources.cpusets import MAX_CPUS
from ryu_apps.compute.resources.flavors import Flavor, FlavorSpec, ImageSpec, flavors
from ryu_apps.compute.resources.guests import shape_of
from ryu_apps.compute.resources.servers import (
    BY_NOVA,
    USING,
    KeyPair,
    Server,
    ServerGroup,
    ServerStatus,
    Volume,
    ports_of,
    volumes_of,
)
from ryu_apps.resources import fields
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.fields import FieldError, shown, suggestion
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.acls import GROUPS_WITH
from ryu_apps.resources.ovn.logical import HOLDING
from ryu_apps.resources.ovn.ports import LogicalPort, server_name
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use
from ryu_apps.state.addresses import contains

MAX_NETWORKS = 16
MAX_DISKS = 16
RIVALS = (LogicalPort, Node, ExternalHost)
"""The other kinds whose names are endpoints."""


def check(server: Server) -> None:
    spec = server.spec
    catalogue.check_identity(server)
    catalogue.check_entries("spec.properties", spec.properties)
    catalogue.check_text("spec.description", spec.description)
    if not spec.image and not spec.volumes:
        raise FieldError("spec.image", "missing, and there is no volume to boot from")
    fields.at_most("spec.networks", spec.networks, MAX_NETWORKS)
    for index, network in enumerate(spec.networks):
        if network.ip:
            fields.address(f"spec.networks[{index}].ip", network.ip)
    fields.at_most("spec.volumes", spec.volumes, MAX_DISKS)
    fields.distinct("spec.volumes", (attached.volume for attached in spec.volumes))
    fields.at_most("spec.ephemeral", spec.ephemeral or (), MAX_DISKS)
    for size in spec.ephemeral or ():
        fields.within("spec.ephemeral", size, 1, compute_nodes.MAX_GIB)
    fields.within("spec.swap", spec.swap or 0, 0, compute_nodes.MAX_MIB)
    if server.status != ServerStatus():
        _check_status(server.status)


def _check_status(status: ServerStatus) -> None:
    """An export has it, so that a server's guest outlives a move to another store."""
    catalogue.check_size("status.flavor", status.flavor)
    catalogue.check_contents("status.image", status.image)
    shape_of(status.flavor)
    placed = status.step not in ("scheduling", "error")
    fields.expect(placed == bool(status.node), "status.node", "one only once placed", status.node)
    claim = status.claim
    fields.distinct("status.claim", claim.cpus)
    for cpu in claim.cpus:
        fields.within("status.claim", cpu, 0, MAX_CPUS - 1)
    for address in claim.devices:
        compute_nodes.check_address("status.claim.devices", address)
    for cell in claim.cells:
        fields.within("status.claim.cells.host", cell.host, 0, MAX_CELLS - 1)
        fields.within("status.claim.cells.memory", cell.memory, 1, status.flavor.ram)
        fields.within("status.claim.cells.pageSize", cell.page_size, 0, cell.memory << 10)


def delete(write: Write, server: Server) -> None:
    """One that has a node keeps its claim until that node has destroyed it."""
    if not server.status.node:
        claims.remove(write.draft, server)
    elif server.status.step != "deleting":
        claims.update(write.draft, server, step="deleting")


def retire(write: Write, server: Server) -> None:
    """It goes at once, since its switch or its node may be going in the same write."""
    if not catalogue.kept(write, server):
        for name in server.status.ports:
            if port := write.draft.get(LogicalPort, name):
                write.remove(port)
        claims.remove(write.draft, server)


def keep_ports(write: Write) -> None:
    for port in [port for port in write.removed.values() if isinstance(port, LogicalPort)]:
        if server := _owner(write, port):
            if not (write.input or write.starting):
                raise in_use(port, [server])
            write.draft.put(port)
            del write.removed[port.key]
        elif server_name(port):
            _ungroup(write, port)
    for port in write.given(LogicalPort):
        old = write.draft.get(LogicalPort, port.name)
        if old and (server := _owner(write, old)) and _rewires(old, port):
            raise write.conflict(port, f"it is a port of {server.key}, and cannot be rewired")


def _ungroup(write: Write, port: LogicalPort) -> None:
    """Nothing may hold up the end of a server, so its port leaves the groups that list it."""
    for group in list(write.draft.find(GROUPS_WITH(port.name))):
        rest = tuple(name for name in group.spec.ports if name != port.name)
        write.draft.put(replace(group, spec=replace(group.spec, ports=rest)))


def _owner(write: Write, port: LogicalPort) -> Server | None:
    server = write.draft.get(Server, server_name(port))
    return server if server and port.name in server.status.ports else None


def _rewires(old: LogicalPort, new: LogicalPort) -> bool:
    wiring = ("switch", "node", "port", "ip", "ip6", "mac", "parent")
    return server_name(old) != server_name(new) or any(
        getattr(new.spec, field) not in ("", getattr(old.spec, field)) for field in wiring
    )


def admit(write: Write) -> None:
    draft = write.draft
    for given in write.given(Server):
        server = catalogue.identified(write, given)
        if old := draft.get(Server, server.name):
            _change(write, old, server)
        else:
            _add(write, server)
    for key, gone in write.removed.items():
        if not draft.at(key) and (users := list(draft.find(USING(key.kind, key.name)))):
            raise in_use(gone, users)


def _change(write: Write, old: Server, new: Server) -> None:
    if old.status.step == "deleting" != new.status.step:
        raise write.conflict(new, "it is still being deleted")
    free = {name: getattr(old.spec, name) for name in ("display_name", "description", "properties")}
    if replace(new.spec, **free) != old.spec:
        raise write.conflict(new, "spec: a server cannot be rebuilt in place; delete it first")
    write.draft.put(replace(new, status=old.status))


def _add(write: Write, server: Server) -> None:
    draft, spec = write.draft, server.spec
    for name in set(server.port_names).difference(server.status.ports):
        for rival in filter(None, (draft.get(kind, name) for kind in RIVALS)):
            raise write.conflict(server, f"metadata.name: already used by {rival.key}")
    for index, network in enumerate(spec.networks):
        _check_network(write, server, f"spec.networks[{index}]", network.switch, network.ip)
    for attached in spec.volumes:
        volume = write.referent(server, "spec.volumes", Volume, attached.volume)
        write.claim(server, "spec.volumes", volume.key, USING("Volume", volume.name))
        if volume.status.deleting:
            raise write.conflict(server, f"spec.volumes: {volume.key} is being deleted")
    if spec.group:
        write.referent(server, "spec.group", ServerGroup, spec.group)
    if server.status == ServerStatus():
        draft.put(replace(server, status=_first_status(write, server)))
    else:
        _take_over(write, server)


def _check_network(write: Write, server: Server, field: str, name: str, address: str) -> None:
    switch = write.referent(server, f"{field}.switch", LogicalSwitch, name)
    if switch.spec.external:
        raise write.invalid(server, f"{field}.switch: only routers attach to an external switch")
    if address and not contains(switch.spec.subnet, address):
        raise write.invalid(server, f"{field}.ip: {address} is not in {switch.spec.subnet}")
    holder = write.draft.first(HOLDING(name, address)) if address else None
    if holder and holder.name not in server.status.ports:
        raise write.conflict(server, f"{field}.ip: {address} is already used by {holder.key}")


def _first_status(write: Write, server: Server) -> ServerStatus:
    spec, now = server.spec, claims.now()
    if spec.node:
        write.referent(server, "spec.node", Node, spec.node)
    pair = write.referent(server, "spec.keyName", KeyPair, spec.key_name) if spec.key_name else None
    image = _image(write, server)
    return ServerStatus(
        created=now,
        updated=now,
        flavor=_flavor(write, server, image),
        image=image,
        public_key=pair.spec.public_key.strip() if pair else "",
    )


def _image(write: Write, server: Server) -> ImageSpec:
    if server.spec.image:
        return catalogue.image_named(write, server, server.spec.image)
    volume = volumes_of(write.draft, server)[0]
    if not volume.status.image:
        raise write.invalid(server, f"spec.volumes: {volume.key} is blank, so it is not bootable")
    return volume.status.image


def _flavor(write: Write, server: Server, image: ImageSpec) -> FlavorSpec:
    spec, name = server.spec, server.spec.flavor
    if not (flavor := write.draft.get(Flavor, name) or flavors(write.draft).get(name)):
        hint = suggestion(name, flavors(write.draft))
        raise write.invalid(server, f"spec.flavor: there is no flavor {shown(name)}{hint}")
    size = flavor.spec
    try:
        shape_of(size)
    except FieldError as error:
        raise write.invalid(server, f"{flavor.key}: {error}") from None
    for what, wanted, offered in (
        ("MiB of memory", image.min_ram, size.ram),
        ("GiB of root disk", image.min_disk if spec.image and size.disk else 0, size.disk),
        ("GiB of ephemeral disk", sum(spec.ephemeral or ()), size.ephemeral),
        ("MiB of swap", spec.swap or 0, size.swap),
    ):
        if wanted > offered:
            raise write.invalid(server, f"it needs {wanted} {what}, and {flavor.key} has {offered}")
    return replace(size, id=flavor.id)


def _take_over(write: Write, server: Server) -> None:
    """Admit a server with the claim and the ports that it had elsewhere."""
    draft, status = write.draft, server.status
    for name in status.ports:
        write.referent(server, "status.ports", LogicalPort, name)
    if any(
        (server_name(p), p.spec.node) != (server.name, status.node) for p in ports_of(draft, server)
    ):
        raise write.invalid(server, "status.ports: they must be its own, and on its node")
    draft.put(server)
    if status.node:
        write.referent(server, "status.node", HostSubnet, status.node)
        node = claims.compute_node(draft, status.node)
        held = {*node.status.used.pinned, *node.status.used.devices}
        for taken in held.intersection([*status.claim.cpus, *status.claim.devices]):
            raise write.conflict(server, f"status.claim: {taken} is another server's")
        claims.update_node(draft, node)


KEEP_PORTS = Group(keep_ports, ())
"""Goes before the logical kinds, which would otherwise act on the loss of a port."""

GROUPS = (
    compute_nodes.GROUP,
    catalogue.GROUP,
    Group(
        admit,
        (
            Handler(
                Server,
                check=check,
                check_name=fields.dns_label,
                annotations=(BY_NOVA,),
                reads_status=True,
                delete=delete,
                retire=retire,
            ),
        ),
    ),
)
