"""The record that a machine keeps of having joined, through reboots, until it leaves."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from ryu_apps import settings
from ryu_apps.errors import NotFoundError, UnavailableError
from ryu_apps.home import home
from ryu_apps.node.switch import Fabric
from ryu_apps.resources.links import Bandwidth

OWN_NETWORK = Path("/proc/self/ns/net")
_FILE = "node.json"


def folder() -> Path:
    """It belongs to the machine, whichever user calls."""
    return home() / "node" if settings.HOME.text else Path("/var/lib/ryushift-node")


class Attachment(Struct, frozen=True):
    network: str
    """As the user named it."""
    inode: int
    """The network namespace's."""
    port: str
    created: bool
    """Whether attaching created the pod."""
    bandwidth: Bandwidth = Bandwidth()
    """The limits that are in force."""


class NodeRecord(Struct):
    url: str
    fabric: Fabric
    environment: dict[str, str]
    """Where its certificates, its Open vSwitch and its images are."""
    token: str | None
    """Only without TLS, where no certificate can speak for the node."""
    runs_servers: bool
    sysctls: dict[str, str]
    """As they were before."""
    former_address: str | None = None
    """The node's before joining changed it; empty if joining created the node."""
    attachments: dict[str, Attachment] = {}
    """By the name of the pod or the logical port."""

    def save(self) -> None:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        write(_FILE, msgspec.json.encode(self))


def write(name: str, data: bytes) -> None:
    write_whole(folder() / name, data, 0o600)


def write_whole(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Replace a file so that neither a reader nor a loss of power meets half of it."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.rename(path)


def require_root() -> None:
    if os.geteuid():
        raise UnavailableError("this needs root; use sudo")


def found() -> NodeRecord | None:
    require_root()
    try:
        return msgspec.json.decode((folder() / _FILE).read_bytes(), type=NodeRecord)
    except FileNotFoundError:
        return None


def joined() -> NodeRecord:
    """The record, with its environment put into effect."""
    if not (record := found()):
        raise NotFoundError(f"this machine is no node, by {folder()}; see `ryushift node join`")
    os.environ.update(record.environment)
    return record


@contextmanager
def turn() -> Iterator[None]:
    """One command at a time changes a machine. The lock leaves no file behind."""
    with OWN_NETWORK.open() as network:
        fcntl.flock(network, fcntl.LOCK_EX)
        yield
