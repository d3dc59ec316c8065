"""What logical switches, ports and routers share: their keys, addresses and zones."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ryu_apps.resources import fields
from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.state.resource import Index, Resource

if TYPE_CHECKING:
    from ryu_apps.resources.ovn.ports import LogicalPort
    from ryu_apps.resources.ovn.routers import LogicalRouter
    from ryu_apps.resources.ovn.switches import LogicalSwitch

MAX_DATAPATH_KEY = (1 << 24) - 1
MAX_PORT_KEY = 0x7FFE
MAX_ZONE = 60000


WITH_DATAPATH_KEY: Index[LogicalSwitch | LogicalRouter] = Index("datapath-key")
"""(tunnel key)"""
WITH_PORT_KEY: Index[LogicalPort | LogicalRouter] = Index("port-key")
"""(switch, tunnel key)"""
HOLDING: Index[LogicalPort | LogicalRouter] = Index("logical-address")
"""(switch, address or MAC). Addresses are unique only within a switch."""
RESERVING: Index[Logical] = Index()
"""(switch, address or MAC) that no port has, but a router's NAT or a load balancer does."""
WITH_ZONE: Index[LogicalPort | LogicalRouter] = Index("zone")
"""(node, conntrack zone)"""


class Logical(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = RYUSHIFT_API


def host_address(field: str, text: str, like: str = "") -> str:
    """The one spelling of a host's address, of either family or of that of `like`."""
    if ":" in (like or text):
        return fields.address6(field, text)
    fields.address(field, text)
    return text
