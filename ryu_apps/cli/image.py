"""`ryushift image`"""

from __future__ import annotations

from pathlib import Path

import click

from ryu_apps.cli.output import printable, progress
from ryu_apps.compute.images import TINY_VM, image_folder


@click.command()
@click.argument("packages", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--rebuild", is_flag=True, help="Build it even if it is up to date.")
def image(packages: tuple[Path, ...], rebuild: bool) -> None:
    """Build the guest image tiny-vm, from the distribution's kernel and busybox.

    It downloads their packages with apt, installs nothing, and needs no privileges. Without apt's
    sources, name the .deb files of a kernel and of busybox-static as PACKAGES.
    """
    from ryu_apps.compute.drivers.image import ORIGIN, build, is_current

    folder = image_folder(TINY_VM)
    if packages or rebuild or not is_current(folder):
        with progress("Building tiny-vm"):
            build(folder, packages)
    origin = ", ".join((folder / ORIGIN).read_text().splitlines())
    click.echo(printable(f"tiny-vm is in {folder}, built from {origin}"))
