"""Starts a domain XML with libvirt's `virt-qemu-run`, which needs no daemon."""

from __future__ import annotations

import shutil
from pathlib import Path

from ryu_apps.node.processes import Process

PROGRAM = "virt-qemu-run"

_UNPRIVILEGED = ("--map-user=65534", "--map-group=65534")
"""As root, libvirt would want a system account and the machine's cgroups."""
_ALL_END_TOGETHER = ("--pid", "--mount-proc", "--kill-child", "sh", "-c", '"$@"; exit', "sh")
"""The shell reaps orphans, without which libvirt waits 20 s for each QEMU that it has ended."""
_NAME = "libvirt"
_ROOT = f"/proc/1/cwd/{_NAME}"
"""Its sockets' paths must be short, so the guest's folder goes by this name."""
_SETTINGS = 'stdio_handler = "file"\nsecurity_driver = "none"\nmax_core = 0\n'


def start(process: Process, xml: Path) -> None:
    root = xml.parent / _NAME
    (root / "etc").mkdir(parents=True)
    (root / "etc/qemu.conf").write_text(_SETTINGS)
    command = (PROGRAM, "--verbose", "--root", _ROOT, str(xml))
    process.start(["unshare", *_UNPRIVILEGED, *_ALL_END_TOGETHER, *command], HOME=str(root))
    process.hang_up()
    process.expect("guest running")


def has_ended(folder: Path) -> bool:
    """Whether it ran a guest there that is now off. Some of its releases stay on after that."""
    state = folder / _NAME / "run/qemu"
    return state.exists() and not any(state.glob("instance-*.pid"))


def forget(folder: Path) -> None:
    shutil.rmtree(folder / _NAME, ignore_errors=True)
