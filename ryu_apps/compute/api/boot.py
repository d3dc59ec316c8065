"""Turns the body of `POST /servers` into the resources that it asks for."""

from __future__ import annotations

import base64
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from ryu_apps.api.replies import RefusedError
from ryu_apps.compute.admission.servers import MAX_DISKS, RIVALS
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import Body, Json, unsupported
from ryu_apps.compute.api.flavors import flavor_with_id
from ryu_apps.compute.api.volumes import new_volume
from ryu_apps.compute.resources.flavors import Image, images
from ryu_apps.compute.resources.servers import (
    Attachment,
    NetworkRequest,
    Server,
    ServerGroup,
    ServerSecrets,
    ServerSpec,
    Volume,
)
from ryu_apps.compute.steps import submit
from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.resources.fields import shown
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import Metadata, every

MAX_COUNT = 100
MAX_USER_DATA = 65535
ZONE = "nova"


class Nic(Body, frozen=True):
    uuid: str | None = None
    fixed_ip: str | None = None
    port: str | None = None


class Mapping(Body, frozen=True):
    source_type: Literal["image", "volume", "blank", "snapshot"]
    destination_type: Literal["local", "volume"] = "local"
    uuid: str = ""
    boot_index: int | None = None
    volume_size: Annotated[int, Meta(ge=0)] | None = None
    delete_on_termination: bool = False
    guest_format: Literal["swap", "ext4"] | None = None
    device_type: Literal["disk"] = "disk"
    disk_bus: Literal["virtio"] = "virtio"


class Hints(Body, frozen=True):
    group: str | tuple[str] = ""


class NewServer(Body, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    flavor: str | int = field(name="flavorRef")
    image: str | None = field(name="imageRef", default=None)
    networks: tuple[Nic, ...] | Literal["auto", "none"] | None = None
    mappings: Annotated[tuple[Mapping, ...], Meta(max_length=2 * MAX_DISKS)] = field(
        name="block_device_mapping_v2", default=()
    )
    key_name: str | None = None
    metadata: dict[str, str] = {}
    user_data: Annotated[str, Meta(max_length=MAX_USER_DATA)] | None = None
    min_count: Annotated[int, Meta(ge=1)] = 1
    max_count: Annotated[int, Meta(ge=1)] | None = None
    availability_zone: str | None = None
    description: str | None = None
    config_drive: bool = True
    disk_config: str = field(name="OS-DCF:diskConfig", default="")


class Create(Body, frozen=True):
    server: Any
    hints: Json = field(name="os:scheduler_hints", default={})
    older_hints: Json = field(name="OS-SCH-HNT:scheduler_hints", default={})


def boot(new: NewServer, hints: Hints, draft: Draft) -> None:
    count = new.max_count or new.min_count
    if count < new.min_count:
        raise InvalidError("min_count must be <= max_count")
    if count > MAX_COUNT:
        raise RefusedError(403, f"Quota exceeded: one call makes at most {MAX_COUNT} servers")
    networks, user_data = _networks(draft, new), _user_data(new)
    if count > 1 and any(network.ip for network in networks):
        raise InvalidError("several servers cannot have one fixed_ip")
    try:
        for number in range(1, count + 1):
            name = f"{new.name}-{number}" if count > 1 else new.name
            server = _server(draft, name, new, hints, networks)
            submit(draft, server)
            if user_data:
                draft.put(ServerSecrets(Metadata(name=server.name), user_data=user_data))
    except (NotFoundError, ConflictError) as error:
        raise InvalidError(str(error)) from None


def _server(
    draft: Draft, name: str, new: NewServer, hints: Hints, networks: tuple[NetworkRequest, ...]
) -> Server:
    metadata, known = calls.identity(
        name, lambda name: any(draft.get(kind, name) for kind in (Server, *RIVALS))
    )
    mappings = sorted(new.mappings, key=lambda mapping: mapping.boot_index != 0)
    blanks = [one for one in mappings if not _is_volume(one) and one.source_type == "blank"]
    swaps = [one.volume_size for one in blanks if one.guest_format == "swap"]
    if len(swaps) > 1:
        raise InvalidError("a server has at most one swap disk")
    sizes = [one.volume_size for one in blanks if one.guest_format != "swap"]
    flavor = flavor_with_id(draft, _last_part(str(new.flavor)))
    spec = ServerSpec(
        flavor=flavor.name,
        image=_image(draft, new),
        networks=networks,
        volumes=tuple(_attach(draft, metadata.name, one) for one in mappings if _is_volume(one)),
        ephemeral=tuple(size or flavor.spec.ephemeral for size in sizes) or None,
        swap=swaps[0] if swaps else None,
        key_name=new.key_name or "",
        group=_group(draft, hints),
        node=_node(new.availability_zone or ZONE),
        properties=new.metadata,
        description=new.description or "",
        **known,
    )
    return Server(metadata=metadata, spec=spec)


def _last_part(reference: str) -> str:
    """A reference is an id, or a URL that ends in one."""
    return reference.rpartition("/")[2]


def _networks(view: View, new: NewServer) -> tuple[NetworkRequest, ...]:
    if new.networks == "none":
        return ()
    if isinstance(new.networks, tuple) and new.networks:
        if any(nic.port for nic in new.networks):
            raise unsupported("booting onto an existing port: give a network and a fixed_ip")
        return tuple(NetworkRequest(nic.uuid or "", nic.fixed_ip or "") for nic in new.networks)
    switches = [switch for switch in view.find(every(LogicalSwitch)) if not switch.spec.external]
    if len(switches) > 1:
        raise ConflictError(
            "Multiple possible networks found, use a Network ID to be more specific."
        )
    if not switches and new.networks == "auto":
        raise InvalidError('there is no network: apply a LogicalSwitch, or ask for "none"')
    return tuple(NetworkRequest(switch.name) for switch in switches)


def _user_data(new: NewServer) -> bytes:
    try:
        return base64.b64decode("".join((new.user_data or "").split()), validate=True)
    except ValueError:
        raise InvalidError("user_data is not base64") from None


def _is_volume(mapping: Mapping) -> bool:
    if mapping.source_type == "snapshot":
        raise unsupported("snapshots")
    return mapping.destination_type == "volume" or mapping.source_type == "volume"


def _image(view: View, new: NewServer) -> str:
    """The image of the local root disk, or nothing if the server boots from a volume."""
    roots = [mapping for mapping in new.mappings if mapping.boot_index == 0]
    local = [one for one in new.mappings if one.source_type == "image" and not _is_volume(one)]
    if any(one.boot_index != 0 for one in local):
        raise unsupported("an image as a local disk other than the root")
    if len(roots) > 1:
        raise InvalidError("Block Device Mapping is Invalid: more than one has boot_index 0")
    if roots and _is_volume(roots[0]):
        return ""
    named = {_last_part(new.image or ""), *(one.uuid for one in local)} - {""}
    if len(named) != 1 or roots != local:
        raise InvalidError("give one image, as imageRef, or a volume with boot_index 0")
    return _known_image(view, named.pop())


def _known_image(view: View, name: str) -> str:
    if name not in images(view):
        raise calls.not_found(Image, name)
    return name


def _attach(draft: Draft, server: str, mapping: Mapping) -> Attachment:
    if mapping.source_type == "volume":
        volume = draft.get(Volume, mapping.uuid) or calls.with_id(draft, Volume, mapping.uuid)
    elif not mapping.volume_size:
        raise InvalidError("Block Device Mapping is Invalid: a new volume needs a volume_size")
    else:
        image = _known_image(draft, mapping.uuid) if mapping.source_type == "image" else ""
        name = f"{server}-{'root' if mapping.boot_index == 0 else 'data'}"
        volume = new_volume(draft, name, mapping.volume_size, image)
        submit(draft, volume)
    return Attachment(volume.name, mapping.delete_on_termination)


def _group(view: View, hints: Hints) -> str:
    if not (given := hints.group if isinstance(hints.group, str) else hints.group[0]):
        return ""
    return (view.get(ServerGroup, given) or calls.with_id(view, ServerGroup, given)).name


def _node(zone: str) -> str:
    """From `ZONE`, `ZONE:HOST` or `ZONE:HOST:NODE`."""
    name, *hosts = zone.split(":")
    if name not in ("", ZONE):
        raise InvalidError(f"there is no availability zone {shown(name)}, only {ZONE}")
    return next(filter(None, hosts), "")
