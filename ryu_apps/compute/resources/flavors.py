"""What a server is made from: a flavor, which is its size, and an image, which is what it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Index, Lookup, Metadata, Resource, StrictValue, every

Driver = Literal["namespace", "qemu"]

WITH_ID: Index[Any] = Index()
"""(kind, the id by which Nova's clients know it)"""
WITH_IMAGE: Index[Resource] = Index()
"""(name of a built-in image): the compute nodes that have built it."""


class Compute(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = RYUSHIFT_API


class FlavorSpec(StrictValue, frozen=True):
    vcpus: int
    ram: int
    """MiB"""
    disk: int = 0
    """GiB. 0 means as large as the image."""
    ephemeral: int = 0
    """GiB"""
    swap: int = 0
    """MiB"""
    extra_specs: dict[str, str] = {}
    id: str = ""
    description: str = ""


class Flavor(Compute, frozen=True):
    plural: ClassVar[str] = "flavors"

    spec: FlavorSpec

    @property
    def id(self) -> str:
        return self.spec.id or self.name

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_ID(Flavor, self.id)


class ImageSpec(StrictValue, frozen=True):
    driver: Driver = "namespace"
    command: str = ""
    """For `namespace`: what the shell runs. With none, the server only answers."""
    kernel: str = ""
    """For `qemu`: this, `initrd` and `disk` are files on the node."""
    initrd: str = ""
    cmdline: str = ""
    disk: str = ""
    disk_format: Literal["raw", "qcow2"] = "qcow2"
    built_in: str = ""
    """For `qemu`, in place of files: the name of an image that `ryushift image` builds."""
    min_ram: int = 0
    min_disk: int = 0


class Image(Compute, frozen=True):
    plural: ClassVar[str] = "images"

    spec: ImageSpec = ImageSpec()


TINY_FLAVOR = Flavor(
    metadata=Metadata(name="m1.tiny"), spec=FlavorSpec(vcpus=1, ram=512, disk=1, id="1")
)
NAMESPACE_IMAGE = Image(metadata=Metadata(name="namespace"))
TINY_IMAGE = Image(
    metadata=Metadata(name="tiny-vm"), spec=ImageSpec(driver="qemu", built_in="tiny-vm", min_ram=96)
)


def flavors(view: View) -> dict[str, Flavor]:
    """By name. The default one is not stored, and gives way to one with its name or its id."""
    defaults = [] if view.count(WITH_ID(Flavor, TINY_FLAVOR.id)) else [TINY_FLAVOR]
    return {flavor.name: flavor for flavor in (*defaults, *view.find(every(Flavor)))}


def images(view: View) -> dict[str, Image]:
    """By name, with the default ones."""
    built = [TINY_IMAGE] if view.count(WITH_IMAGE(TINY_IMAGE.name)) else []
    return {image.name: image for image in (NAMESPACE_IMAGE, *built, *view.find(every(Image)))}
