"""The messages between the controller and the agent that runs a node's servers.

The agent joins with its `Machine`, follows its `Orders`, and sends a `Report` for each thing done.
Orders are always whole, and a report may be repeated, so either side can restart at any time.
"""

from __future__ import annotations

from typing import Literal

from ryu_apps.compute.resources.flavors import ImageSpec
from ryu_apps.compute.resources.servers import CellClaim
from ryu_apps.state.resource import Value

JOIN_PATH = "/v1/compute/{node}/join"
ORDERS_PATH = "/v1/compute/{node}/orders"
REPORT_PATH = "/v1/compute/{node}/report"

MAX_CONSOLE_BYTES = 100 << 10
"""How much of the end of a console's log is reported."""


class Session(Value, frozen=True):
    session: str


class Interface(Value, frozen=True):
    port: str
    """The name that it must have on br-int."""
    id: str
    """A UUID, for `iface-id`."""
    logical_port: str
    mac: str
    address: str
    """With its prefix length, as is `address6`."""
    address6: str = ""
    gateway: str = ""
    gateway6: str = ""
    dns_servers: tuple[str, ...] = ()


class Disk(Value, frozen=True):
    role: Literal["root", "ephemeral", "swap", "volume"]
    size: int
    """MiB. A root disk of 0 is as large as its image."""
    image: ImageSpec | None = None
    """What it holds at first. With none it is blank."""
    volume: str = ""
    """A volume's UUID. Its file is made if it is missing, and goes only by `Orders.discard`."""


class Guest(Value, frozen=True):
    id: str
    name: str
    wanted: Literal["paused", "running", "stopped"]
    """`paused`: make its disks and plug its ports, but let it send nothing yet."""
    image: ImageSpec
    ram: int
    """MiB"""
    cpus: tuple[tuple[int, ...], ...]
    """For each vCPU, the CPUs that it may use. A shared one's change as others are pinned."""
    emulator_cpus: tuple[int, ...]
    cells: tuple[CellClaim, ...] = ()
    devices: tuple[str, ...] = ()
    declared: bool = False
    """The node's topology is declared, so the CPUs, cells and pages may not be the machine's."""
    interfaces: tuple[Interface, ...] = ()
    disks: tuple[Disk, ...] = ()
    """The first is the one to boot from."""
    key_name: str = ""
    public_key: str = ""
    properties: dict[str, str] = {}
    user_data: bytes = b""
    console: int = 0
    """If not 0, the number of a request for the console's log."""


class Orders(Value, frozen=True):
    guests: tuple[Guest, ...] = ()
    """Any other guest on the node is destroyed, before any of these is made."""
    destroy: tuple[str, ...] = ()
    """Guests for which the controller awaits `gone`, whether the node has them or not."""
    discard: tuple[str, ...] = ()
    """Volumes for which it awaits `discarded`."""


class Report(Value, frozen=True):
    id: str
    """Of a guest or, for `discarded`, a volume."""
    event: Literal["plugged", "running", "stopped", "failed", "gone", "console", "discarded"]
    text: str = ""
    """Why it failed, or the console's log."""
    retry: bool = True
    """Whether another node might succeed."""
    console: int = 0
    """The number of the request that is answered."""
