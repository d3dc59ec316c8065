"""Disks and volumes, as sparse raw files, and the files of an image that fill them."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ryu_apps.compute.drivers.image import INITRD, KERNEL, ROOT
from ryu_apps.compute.images import image_folder
from ryu_apps.compute.protocol import Disk
from ryu_apps.compute.resources.flavors import ImageSpec
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.node.programs import as_calling_user, run
from ryu_apps.processes import LONG_SECONDS, finish

_SMALLEST_ROOT = 64
"""MiB"""


@contextmanager
def _whole(path: Path, scratch: Path) -> Iterator[Path]:
    """A file to fill in `scratch`, which takes the name `path` only once it is complete."""
    draft = scratch / "draft"
    draft.unlink(missing_ok=True)
    draft.touch(0o600)
    yield draft
    draft.rename(path)


def make(disk: Disk, path: Path, label: str, scratch: Path) -> None:
    """A file that is there already keeps what it holds."""
    if path.exists():
        return
    image = disk.image or ImageSpec()
    with _whole(path, scratch) as draft:
        if image.disk:
            _convert(image, draft, disk.size, scratch)
        if disk.size or not image.disk:
            os.truncate(draft, (disk.size or _SMALLEST_ROOT) << 20)
        if image.built_in:
            _format(draft, "root", "-d", str(_built(image) / ROOT))
        elif disk.role == "ephemeral":
            _format(draft, label)
        elif disk.role == "swap":
            run("mkswap", "--label", label, str(draft))


def copy_boot_files(image: ImageSpec, folder: Path) -> None:
    """Its kernel and initrd, if it has them. A guest keeps its own when the image is rebuilt."""
    for name, source in ((KERNEL, image.kernel), (INITRD, image.initrd)):
        if (image.built_in or source) and not (folder / name).exists():
            with _whole(folder / name, folder) as draft:
                if image.built_in:
                    shutil.copyfile(_built(image) / name, draft)
                else:
                    _fetch(source, draft)


def _built(image: ImageSpec) -> Path:
    folder = image_folder(image.built_in)
    if Path(image.built_in).name != image.built_in or not (folder / KERNEL).is_file():
        raise NotFoundError(f"the image {image.built_in} is not built; run `ryushift image`")
    return folder


def _format(path: Path, label: str, *options: str) -> None:
    sparsely = "lazy_itable_init=1,lazy_journal_init=1,root_owner=0:0"
    run("mke2fs", "-q", "-F", "-t", "ext4", "-L", label, "-E", sparsely, *options, str(path))


def _fetch(source: str, copy: Path) -> None:
    """An image may be a stranger's, so sudo does not reach the files that it names."""
    if not (Path(source).is_absolute() and Path(source).is_file()):
        raise NotFoundError(f"the image's file {source} is not on this node")
    with copy.open("wb") as output:
        command = [*as_calling_user(), "cat", source]
        if finish(command, LONG_SECONDS, stdout=output, stderr=subprocess.DEVNULL).returncode:
            raise InvalidError(f"the image's file {source} cannot be read")


def _convert(image: ImageSpec, draft: Path, size: int, scratch: Path) -> None:
    _fetch(image.disk, copy := scratch / "image")
    source = ("-f", image.disk_format, str(copy))
    try:
        facts = json.loads(run("qemu-img", "info", "--output=json", *source))
        specific = facts.get("format-specific", {}).get("data", {})
        if "backing-filename" in facts or "data-file" in specific:
            raise InvalidError(f"{image.disk} refers to another file; flatten it with qemu-img")
        if 0 < size < (needed := -(-facts["virtual-size"] >> 20)):
            raise InvalidError(f"{image.disk} needs a disk of {needed} MiB, and has {size}")
        run("qemu-img", "convert", "-O", "raw", *source, str(draft), seconds=LONG_SECONDS)
    finally:
        copy.unlink()
