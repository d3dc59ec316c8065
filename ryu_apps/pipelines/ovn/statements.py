"""OVN's action notation, so far as our logical flows use it: statements, each ended by `;`."""

from __future__ import annotations

import re
from functools import lru_cache, partial

from ryu_apps.openflow import fields
from ryu_apps.openflow.actions import (
    CT_CLEAR, DEC_TTL, Action, check_packet_larger, choose, ct, load, move, nat, resubmit,
    set_field, swap,
)
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.flow import Meter
from ryu_apps.pipelines.neighbours import GET_ARP, NO_MAC, Opcode, ask_controller
from ryu_apps.pipelines.ovn import dhcp
from ryu_apps.pipelines.ovn.expressions import SYMBOLS
from ryu_apps.pipelines.ovn.logical import bound
from ryu_apps.pipelines.ovn.tables import (
    BALANCED_MARK, DNAT_ZONE, FIRST_EGRESS, FIRST_INGRESS, HAIRPIN, HAIRPIN_MARK, LOOPED_MARK,
    NEXT_NODE, NEXT_PORT, OUTPORT, PORT_ZONE, REMOTE_NODE, RESOLVED, RESUME, SNAT_ZONE, TRACKED,
    ZONE, Table,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import View

Actions = tuple[Action, ...]

_STATEMENT = re.compile(r"\s*([^;{]*(?:\{[^}]*\}[^;{]*)*);")
_OPCODES = {
    "arp": Opcode.ARP,
    "nd_ns": Opcode.ND_NS,
    "nd_na_router": Opcode.ND_NA_ROUTER,
    "icmp4": Opcode.ICMP,
    "icmp6": Opcode.ICMP,
    "too_big": Opcode.TOO_BIG,
    "requeue": Opcode.REQUEUE,
    "reject": Opcode.REJECT,
    "put_dhcp_opts": Opcode.PUT_DHCP_OPTS,
}
_IS_RESOLVED = load(RESOLVED, 1)
_ct = partial(ct, zone=ZONE, table=Table.AFTER_CONNTRACK)


def translated(view: View, node: str, table: int, text: str, meter: Meter) -> Actions:
    """What statements come to in a table of a node. `meter` limits what goes to the controller."""
    actions: list[Action] = []
    for statement in _STATEMENT.findall(text):
        if statement[-1] == '"':
            actions += _port_assignment(view, node, *statement[:-1].split(' = "'))
        elif statement[-1] == "}":
            head, _, body = statement[:-1].rpartition(" {")
            name, _, arguments = head.rstrip(")").partition("(")
            nested = translated(view, node, table, body, meter)
            actions.append(
                ask_controller(_OPCODES[name], meter, *nested, argument=_lease(arguments))
            )
        else:
            actions += _plain(statement, table)
    return tuple(actions)


def _port_assignment(view: View, node: str, target: str, port: str) -> Actions:
    """Set `outport` or `next_port`. Naming the node too spares table 32 a flow for each port.

    A port of this node is never `next_port`: its ACLs may reject the packet, and the answer must
    find its own way.
    """
    key, where = bound(view, port)
    if where in ("", node):
        return (load(OUTPORT, key),) if target == "outport" else ()
    address = ip_number(view.require(HostSubnet, where).host_ip)
    if target == "outport":
        return load(OUTPORT, key), load(REMOTE_NODE, address)
    return load(NEXT_PORT, key), load(NEXT_NODE, address), _IS_RESOLVED


def _lease(arguments: str) -> bytes:
    pairs = re.findall(r"(\w+) = (\{[^}]*\}|[^,]+)", arguments)
    return (
        dhcp.lease({name: value.strip("{}").split(", ") for name, value in pairs}) if pairs else b""
    )


@lru_cache(maxsize=1 << 10)
def _plain(statement: str, table: int) -> Actions:
    if " <-> " in statement:
        return swap(*(SYMBOLS[name].bits for name in statement.split(" <-> ")))
    if statement == "outport = next_port":
        key = OUTPORT.field.bits(0, NEXT_PORT.width)
        return move(NEXT_PORT, key), move(NEXT_NODE, REMOTE_NODE)
    if " = " in statement:
        name, _, value = statement.partition(" = ")
        return (_assignment(SYMBOLS[name].bits, value),)
    name, _, argument = statement.rstrip(")").partition("(")
    return (
        _conntrack(name, argument, table)
        if name.startswith("ct_") and name != "ct_clear"
        else _verb(name, argument, table)
    )


def _assignment(target: Bits, value: str) -> Action:
    if value in SYMBOLS:
        return move(SYMBOLS[value].bits, target)
    if value.isdigit():
        return load(target, int(value))
    function, _, argument = value.partition("(")
    if not argument:
        return set_field(target.field, value)
    number = int(argument[:-1])
    return choose(target, number) if function == "select" else check_packet_larger(number, target)


def _verb(name: str, argument: str, table: int) -> Actions:
    match name:
        case "drop":
            return ()
        case "next" if argument:
            pipeline, number = (part.partition("=")[2] for part in argument.split(","))
            return (
                resubmit((FIRST_INGRESS if pipeline == "ingress" else FIRST_EGRESS) + int(number)),
            )
        case "next":
            return (resubmit(table + 1),)
        case "output":
            return (resubmit(Table.SAVE_IN_PORT if table >= FIRST_EGRESS else Table.REMOTE_OUTPUT),)
        case "deliver":  # past the output port's ACLs and port security
            return (resubmit(Table.SAVE_IN_PORT),)
        case "ct_clear":
            return (CT_CLEAR,)
        case "ip.ttl--":
            return (DEC_TTL,)
        case "get_arp" | "get_nd":
            return set_field(fields.ETH_DST, NO_MAC), GET_ARP
        case "put_arp" | "put_nd":  # table 66 tells the controller, unless the binding is known
            return (resubmit(Table.BINDINGS),)
    raise ValueError(f"{name} is not a statement")


def _conntrack(name: str, argument: str, table: int) -> Actions:
    match name:
        case "ct_next" if argument:
            # Userspace OVS tracks SCTP without its ports, so their hash chooses the zone.
            actions = [choose(ZONE, 0xFFFF, int(argument)), _ct()]
        case "ct_next":
            actions = [
                move(PORT_ZONE, ZONE),
                _ct(translate=nat() if table >= FIRST_EGRESS else None),
            ]
        case "ct_commit":
            actions = [_ct(move(HAIRPIN, HAIRPIN_MARK), commit=True)]
        case "ct_lb" if argument:
            address, _, port = argument.rpartition(":")
            marks = load(BALANCED_MARK, 1), move(HAIRPIN, LOOPED_MARK)
            backend = nat("dst", address.strip("[]"), int(port))
            actions = [_ct(*marks, commit=True, translate=backend)]
        case "ct_lb":
            actions = [_ct(translate=nat())]
        case "ct_dnat":
            actions = [
                move(DNAT_ZONE, ZONE),
                _ct(commit=bool(argument), translate=nat("dst", argument)),
            ]
        case "ct_snat":
            actions = [
                move(SNAT_ZONE, ZONE),
                _ct(commit=bool(argument), translate=nat("src", argument)),
            ]
        case _:
            raise ValueError(f"{name} is not a statement")
    return load(RESUME, table + 1), load(TRACKED, 1), *actions
