"""OVN's `put_arp`, `get_arp`, `arp` and their IPv6 kin, in OVN's own encoding."""

from __future__ import annotations

import struct
from enum import IntEnum

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import (
    Action,
    actions_wire,
    controller,
    move,
    pop,
    push,
    resubmit,
    set_field,
)
from ryu_apps.openflow.fields import Field
from ryu_apps.openflow.flow import Flow, Meter, Stage
from ryu_apps.openflow.match import ip, ipv6, narrowed, term
from ryu_apps.state.addresses import is_ipv6

BINDINGS_TABLE, BINDING_PRIORITY = 66, 100
NO_MAC = "00:00:00:00:00:00"
BROADCAST_MAC = "ff:ff:ff:ff:ff:ff"

NEIGHBOUR = fields.REG[0].bits(name="neighbour", purpose="The address to resolve or to bind.")
NEIGHBOUR6 = fields.XXREG[0].bits(name="neighbour6", purpose="The same, for IPv6.")
LINK_IN = fields.REG[14].bits(name="link_in", purpose="The port that `put_arp` learns on.")
LINK_OUT = fields.REG[15].bits(name="link_out", purpose="The port that `get_arp` looks behind.")

USERDATA_HEADER = struct.Struct("!I4x")


class Opcode(IntEnum):
    """What `controller(userdata=…)` asks for."""

    ARP = 0
    PUT_ARP = 1
    PUT_DHCP_OPTS = 2
    PUT_ND = 4
    ND_NS = 9
    ICMP = 10
    ND_NA_ROUTER = 12
    TOO_BIG = 14
    REJECT = 22
    REQUEUE = 256
    """Not OVN's: send the packet on as it is, behind those that came with it."""


def ask_controller(opcode: Opcode, meter: Meter, *nested: Action, argument: bytes = b"") -> Action:
    return controller(USERDATA_HEADER.pack(opcode) + argument + actions_wire(nested), meter.slot)


def put_arp(meter: Meter) -> tuple[Action, ...]:
    """Have the controller bind an ARP packet's sender. The packet goes on unchanged."""
    return (
        *(push(NEIGHBOUR), push(fields.ETH_SRC)),
        *(move(fields.ARP_SPA, NEIGHBOUR), move(fields.ARP_SHA, fields.ETH_SRC)),
        ask_controller(Opcode.PUT_ARP, meter),
        *(pop(fields.ETH_SRC), pop(NEIGHBOUR)),
    )


def put_nd(meter: Meter, address: Field) -> tuple[Action, ...]:
    """Have the controller bind an address in the packet to the frame's source MAC."""
    learn = move(address, NEIGHBOUR6), ask_controller(Opcode.PUT_ND, meter)
    return push(NEIGHBOUR6), *learn, pop(NEIGHBOUR6)


def for_destination(*actions: Action) -> tuple[Action, ...]:
    """Run `get_arp` or `arp` on the packet's own destination, sparing what reg0 holds."""
    return push(NEIGHBOUR), move(fields.IP_DST, NEIGHBOUR), *actions, pop(NEIGHBOUR)


GET_ARP = resubmit(BINDINGS_TABLE)
"""Set the destination MAC to that of NEIGHBOUR on LINK_OUT, if it is known."""


def arp_request(meter: Meter, *send: Action) -> Action:
    """Have the controller hold this packet, and broadcast a request for NEIGHBOUR by `send`."""
    address = set_field(fields.ETH_DST, BROADCAST_MAC), move(NEIGHBOUR, fields.ARP_TPA)
    return ask_controller(Opcode.ARP, meter, *address, *send)


def binding_flow(table: Stage, datapath: int, port: int, address: str, mac: str, says: str) -> Flow:
    family, register = (ipv6, NEIGHBOUR6) if is_ipv6(address) else (ip, NEIGHBOUR)
    where = family(
        *narrowed(term(register.field, address)), LINK_OUT.equals(port), metadata=datapath
    )
    return Flow(table, BINDING_PRIORITY, where, set_field(fields.ETH_DST, mac), says=says)
