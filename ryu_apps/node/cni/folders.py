"""Where a Kubernetes node keeps its files."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path
from typing import NamedTuple

from ryu_apps.errors import ConflictError


class Folders(NamedTuple):
    """`run` and `state` must have the same paths on the node and in both of its pods."""

    run: Path = Path("/run/ryushift")
    """What a reboot may clear."""
    state: Path = Path("/var/lib/ryushift-cni")
    cni_bin: Path = Path("/opt/cni/bin")
    cni_conf: Path = Path("/etc/cni/net.d")

    @property
    def open_vswitch(self) -> Path:
        return self.run / "openvswitch"

    @property
    def socket(self) -> Path:
        return self.run / "cni.sock"


def occupy(folder: Path, occupant: str) -> None:
    """Create a folder that only root can read, and lock it for as long as this process lives."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ConflictError(f"another {occupant} already runs on {folder}") from None
    folder.chmod(0o700)
