"""Admits what servers choose from: flavors, images, key pairs, groups and volumes."""

from __future__ import annotations

import re
import uuid
from typing import Any, TypeVar

from msgspec.structs import replace

from ryu_apps.compute import claims
from ryu_apps.compute.admission.compute_nodes import MAX_GIB, MAX_MIB
from ryu_apps.compute.resources.flavors import (
    TINY_IMAGE,
    WITH_ID,
    Flavor,
    FlavorSpec,
    Image,
    ImageSpec,
    images,
)
from ryu_apps.compute.resources.guests import shape_of
from ryu_apps.compute.resources.keys import fingerprint
from ryu_apps.compute.resources.servers import (
    BY_NOVA,
    USING,
    Identified,
    KeyPair,
    ServerGroup,
    Volume,
)
from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError, shown, suggestion
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission.write import Group, Handler, Write, in_use
from ryu_apps.state.resource import Resource

N = TypeVar("N", bound=Identified)

MAX_VCPUS = 1024
MAX_TEXT = 255
MAX_ENTRIES = 128
MAX_VOLUME_GIB = 16 << 10

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAME = re.compile(r"[A-Za-z0-9_]([-A-Za-z0-9_.@ ]*[-A-Za-z0-9_])?")


def free_name(field: str, name: str) -> None:
    wanted = f"at most {fields.MAX_NAME} letters, digits, -, _, and inner dots, spaces and @"
    fields.expect(len(name) <= fields.MAX_NAME and _NAME.fullmatch(name), field, wanted, name)


def check_text(field: str, text: str) -> None:
    wanted = f"at most {MAX_TEXT} printable characters"
    fields.expect(len(text) <= MAX_TEXT and text.isprintable(), field, wanted, text)


def check_entries(field: str, entries: dict[str, str]) -> None:
    fields.at_most(field, entries, MAX_ENTRIES)
    for key, value in entries.items():
        fields.expect(key, field, "a key", key)
        check_text(field, key)
        check_text(f"{field}.{key}", value)


def check_identity(resource: Identified) -> None:
    fields.expect(not resource.id or _UUID.fullmatch(resource.id), "spec.id", "a UUID", resource.id)
    check_text("spec.displayName", resource.spec.display_name)


def check_size(field: str, spec: FlavorSpec) -> None:
    fields.within(f"{field}.vcpus", spec.vcpus, 1, MAX_VCPUS)
    fields.within(f"{field}.ram", spec.ram, 1, MAX_MIB)
    fields.within(f"{field}.swap", spec.swap, 0, MAX_MIB)
    fields.within(f"{field}.disk", spec.disk, 0, MAX_GIB)
    fields.within(f"{field}.ephemeral", spec.ephemeral, 0, MAX_GIB)
    check_entries(f"{field}.extraSpecs", spec.extra_specs)


def check_flavor(flavor: Flavor) -> None:
    check_size("spec", flavor.spec)
    free_name("spec.id", flavor.id)
    check_text("spec.description", flavor.spec.description)
    # Nova's clients set extra specs one by one, so theirs are judged together only at boot.
    if BY_NOVA not in flavor.metadata.annotations:
        try:
            shape_of(flavor.spec)
        except FieldError as error:
            raise FieldError("spec.extraSpecs", str(error)) from None


def check_contents(field: str, spec: ImageSpec) -> None:
    fields.within(f"{field}.minRam", spec.min_ram, 0, MAX_MIB)
    fields.within(f"{field}.minDisk", spec.min_disk, 0, MAX_GIB)
    files = {"kernel": spec.kernel, "initrd": spec.initrd, "disk": spec.disk}
    for name, path in files.items():
        absolute = not path or (path.startswith("/") and path.isprintable())
        fields.expect(absolute, f"{field}.{name}", "an absolute path on the node", path)
    fields.expect(spec.cmdline.isprintable(), f"{field}.cmdline", "one line", spec.cmdline)
    fields.expect("\0" not in spec.command, f"{field}.command", "no NUL", spec.command)
    known = spec.built_in in ("", TINY_IMAGE.name)
    fields.expect(known, f"{field}.builtIn", TINY_IMAGE.name, spec.built_in)
    if spec.driver == "namespace":
        if any(files.values()) or spec.cmdline or spec.built_in:
            raise FieldError(f"{field}.driver", "an image with a kernel or a disk needs qemu")
    elif spec.command:
        raise FieldError(f"{field}.command", "only the namespace driver runs a command")
    elif bool(spec.kernel or spec.disk) == bool(spec.built_in):
        raise FieldError(field, "a qemu image needs either a kernel or a disk, or else builtIn")


def check_image(image: Image) -> None:
    check_contents("spec", image.spec)


def check_key_pair(pair: KeyPair) -> None:
    fingerprint("spec.publicKey", pair.spec.public_key)


def check_volume(volume: Volume) -> None:
    check_identity(volume)
    fields.within("spec.size", volume.spec.size, 1, MAX_VOLUME_GIB)
    if volume.status.image:
        check_contents("status.image", volume.status.image)


def identified(write: Write, resource: N) -> N:
    """With the id that it had or was given, or else one that nothing has ever had."""
    old = write.draft.get(type(resource), resource.name)
    if old and resource.id not in ("", old.id):
        raise write.conflict(resource, f"spec.id: it is {old.id}, and cannot change")
    known_as = old.id if old else resource.id or str(uuid.uuid4())
    write.claim(resource, "spec.id", known_as, WITH_ID(type(resource), known_as))
    return replace(resource, spec=replace(resource.spec, id=known_as))


def image_named(write: Write, resource: Resource, name: str) -> ImageSpec:
    if image := write.draft.get(Image, name):
        return image.spec
    known = images(write.draft)
    if name == TINY_IMAGE.name or name in known:
        return known.get(name, TINY_IMAGE).spec
    problem = f"there is no image {shown(name)}{suggestion(name, known)}"
    raise write.invalid(resource, f"spec.image: {problem}")


def admit(write: Write) -> None:
    draft = write.draft
    for flavor in write.make_way(write.given(Flavor)):
        write.claim(flavor, "spec.id", flavor.id, WITH_ID(Flavor, flavor.id))
        draft.put(flavor)
    for plain in (*write.given(Image), *write.given(KeyPair)):
        draft.put(plain)
    for group in write.given(ServerGroup):
        old = draft.get(ServerGroup, group.name)
        if old and old.spec.policy != group.spec.policy and draft.count(_users(group)):
            raise write.conflict(group, "spec.policy: it cannot change while it has members")
        draft.put(identified(write, group))
    for volume in write.given(Volume):
        draft.put(_volume(write, identified(write, volume)))


def _volume(write: Write, volume: Volume) -> Volume:
    if old := write.draft.get(Volume, volume.name):
        if old.status.deleting:
            raise write.conflict(volume, "it is still being deleted")
        if (old.spec.size, old.spec.image) != (volume.spec.size, volume.spec.image):
            raise write.conflict(volume, "spec: its size and its image cannot change")
        return replace(volume, status=old.status)
    status = volume.status
    for node in filter(None, (status.node, *status.stale)):
        if not write.draft.get(HostSubnet, node):
            raise write.invalid(volume, f"status: there is no node {shown(node)}")
    if volume.spec.image and not status.image:
        status = replace(status, image=image_named(write, volume, volume.spec.image))
    if status.image and status.image.min_disk > volume.spec.size:
        raise write.invalid(volume, f"spec.size: its image needs {status.image.min_disk} GiB")
    return replace(volume, status=status)


def _users(resource: Resource) -> Any:
    return USING(resource.key.kind, resource.name)


def delete_group(write: Write, group: ServerGroup) -> None:
    """As in Nova, its members stay where they are."""
    for server in list(write.draft.find(_users(group))):
        write.draft.put(replace(server, spec=replace(server.spec, group="")))
    write.remove(group)


def delete_volume(write: Write, volume: Volume) -> None:
    if users := list(write.draft.find(_users(volume))):
        raise in_use(volume, users)
    claims.delete_volume(write.draft, volume)


def kept(write: Write, resource: Resource) -> bool:
    """Whether it outlives a prune, since no file gave it."""
    if by_nova := BY_NOVA in resource.metadata.annotations:
        write.notice("kept, as made through Nova's API", resource.key)
    return by_nova


def _retire(write: Write, resource: Resource) -> None:
    if not kept(write, resource):
        write.remove(resource)


def _retire_volume(write: Write, volume: Volume) -> None:
    write.notice("kept, as a volume goes only when it is deleted by name", volume.key)


_SHARED: dict[str, Any] = {"annotations": (BY_NOVA,), "check_name": free_name}
GROUP = Group(
    admit,
    (
        Handler(Flavor, check=check_flavor, retire=_retire, **_SHARED),
        Handler(Image, check=check_image, check_name=free_name),
        Handler(KeyPair, check=check_key_pair, retire=_retire, **_SHARED),
        Handler(ServerGroup, check=check_identity, delete=delete_group, retire=_retire, **_SHARED),
        Handler(
            Volume,
            check=check_volume,
            reads_status=True,
            delete=delete_volume,
            retire=_retire_volume,
            **_SHARED,
        ),
    ),
)
