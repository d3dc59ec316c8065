"""The messages between a `Lab` and the lab's init process: one JSON line each way."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct

from ryu_apps import errors
from ryu_apps.resources.links import Shape

OVS_FOLDER = "/run/openvswitch"
"""Each node has its own at this path, so that the OVS tools reach the switch of their node."""
OVS_ENVIRONMENT = dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_SYSCONFDIR"), OVS_FOLDER)

MAX_NODES, MAX_HOSTS = 200, 2000
"""Each takes a pseudo-terminal, of which Linux has about 4,000."""

Kind = Literal["node", "pod", "logical port", "server", "external host", "switch", "underlay"]
"""An `underlay` is a Linux bridge; a `switch` is the Open vSwitch of a Mininet `Topo`."""


class Endpoint(Struct, frozen=True):
    name: str
    kind: Kind
    ip: str
    pid: int
    """A process inside its namespaces, by its number in the lab. A virtual machine has none."""
    node: str = ""
    ip6: str = ""
    id: str = ""
    """Another name that it is known by: a server's id, or the Topo's host that a node is."""

    @property
    def is_logical(self) -> bool:
        """Whether its addresses are its network's own, and so may be another's too."""
        return self.kind in ("logical port", "server")

    def enterable(self) -> Endpoint:
        if not self.pid:
            raise errors.InvalidError(
                f"{self.name} is a virtual machine, in which the lab can run nothing; "
                "ping it, or see `openstack console log show`"
            )
        return self


class Interface(NamedTuple):
    owner: str
    device: str

    def __str__(self) -> str:
        return f"{self.owner}'s {self.device}"


class Wire(NamedTuple):
    """A veth pair, from a host, a node or a switch to the switch that it hangs on."""

    near: str
    near_device: str
    far: str
    far_device: str

    @property
    def ends(self) -> tuple[Interface, Interface]:
        return Interface(self.near, self.near_device), Interface(self.far, self.far_device)


class Inventory(Struct, frozen=True):
    endpoints: list[Endpoint]
    wires: list[Wire]
    shapes: list[tuple[Interface, Shape]] = []
    """Of the interfaces that have one."""
    link_problem: str = ""
    """Why some link is not as its manifest asks."""


class Probe(NamedTuple):
    source: str
    destination: str
    """An endpoint, `svc/NS/NAME` or an address."""
    port: int | None = None
    """With none, the probe is an ICMP echo."""
    protocol: str = "tcp"
    size: int = 16
    """The bytes of payload in a UDP datagram or an echo."""
    ipv6: bool = False
    """Call a named destination by its IPv6 address."""

    def __str__(self) -> str:
        what = "icmp" if self.port is None else f"{self.protocol}/{self.port}"
        return f"{self.source} -> {self.destination} {what}" + " over IPv6" * self.ipv6


class Answer(Struct, frozen=True):
    outcome: Literal["answered", "refused", "unreachable", "silent", "another"]
    """`another`: it was answered, but by something else that has the destination's address."""
    name: str = ""
    """Who answered, if it was one of the lab's own TCP or UDP servers."""
    caller: str = ""
    """The address that this server saw the probe come from."""

    @property
    def answered(self) -> bool:
        return self.outcome == "answered"


class Sync(Struct, tag=True):
    """Catch up with the controller; fail if that cannot be done."""


class Reconnect(Struct, tag=True):
    """Wait until every running switch is back with a controller that has restarted."""


class Locate(Struct, tag=True):
    name: str


class Survey(Struct, tag=True):
    """Ask for the inventory."""


class Send(Struct, tag=True):
    probes: list[Probe]
    timeout: float


class Power(Struct, tag=True):
    """Stop or start the Open vSwitch of a node, or of the underlay."""

    node: str
    on: bool


class Reshape(Struct, tag=True):
    """Set how interfaces send."""

    interfaces: list[Interface]
    shape: Shape


class Pull(Struct, tag=True):
    """Take links down, or bring them up."""

    wires: list[Wire]
    up: bool


class Listen(Struct, tag=True):
    """Ask for a packet socket, which comes with the reply."""

    endpoint: str
    device: str | None


Request = Sync | Reconnect | Locate | Survey | Send | Power | Reshape | Pull | Listen


class Failure(Struct):
    kind: str
    message: str

    def error(self) -> errors.RyushiftError:
        kind: type[errors.RyushiftError] = getattr(errors, self.kind, errors.RyushiftError)
        return kind(self.message)
