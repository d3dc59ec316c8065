"""OVN's match notation, so far as our logical flows use it.

A match is clauses joined by `&&`. A clause is a predicate (`tcp`, `!ct.rpl`), a comparison with a
value or a set (`ip4.dst == {10.0.0.0/8, $web_ip4}`, `inport == @web`), a range
(`80 <= tcp.dst <= 90`), or several of those joined by `||` in brackets. Between `||`, `&` joins
comparisons that must all hold.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

from ryu_apps.openflow import fields
from ryu_apps.openflow.fields import Bits, Field, Term
from ryu_apps.openflow.match import (
    ICMPV6, IP_PROTOCOLS, VLAN_PRESENT, Match, arp, icmp, ip, ipv6, masked_range, match, narrowed,
    read_term, term,
)
from ryu_apps.pipelines.ovn import tables
from ryu_apps.pipelines.ovn.logical import Datapath, bound
from ryu_apps.resources.ovn.acls import PortGroup
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.cluster import View

Alternatives = Sequence[Match]
"""A clause holds if any of these does."""


class Symbol(NamedTuple):
    bits: Bits
    needs: Match


def _symbols(needs: Match, **named: Field | Bits) -> dict[str, Symbol]:
    return {name.replace("__", "."): Symbol(field.whole, needs) for name, field in named.items()}


_ICMP6 = ipv6(nw_proto=ICMPV6)
_TCP, _UDP, _SCTP = (match(nw_proto=IP_PROTOCOLS[name]) for name in ("TCP", "UDP", "SCTP"))
_SOLICITATION, _ADVERTISEMENT = (
    match(*_ICMP6, icmpv6_type=kind, icmpv6_code=0) for kind in (135, 136)
)

SYMBOLS = {
    **_symbols((), inport=tables.INPORT, outport=tables.OUTPORT, ip__ttl=fields.IP_TTL),
    **_symbols((), reg0=tables.NEXT_HOP, reg1=tables.OWN_ADDRESS, reg2=tables.BACKEND),
    **_symbols(
        (), xxreg0=tables.NEXT_HOP6, xxreg1=tables.OWN_ADDRESS6, flags=tables.LOOPBACK.field
    ),
    **{
        f"flags.{flag.name}": Symbol(flag, ())
        for flag in (*tables.FLAGS, tables.OVERSIZE, tables.OPENS, tables.RESOLVED)
    },
    **_symbols((), link=tables.LINK, next_port=tables.NEXT_PORT),
    **{f"ct_mark.{mark.name}": Symbol(mark, ()) for mark in tables.MARKS},
    **_symbols((), eth__src=fields.ETH_SRC, eth__dst=fields.ETH_DST),
    **_symbols(ip(), ip4__src=fields.IP_SRC, ip4__dst=fields.IP_DST),
    **_symbols(ipv6(), ip6__src=fields.IPV6_SRC, ip6__dst=fields.IPV6_DST),
    **_symbols(arp(), arp__op=fields.ARP_OP, arp__spa=fields.ARP_SPA, arp__tpa=fields.ARP_TPA),
    **_symbols(arp(), arp__sha=fields.ARP_SHA, arp__tha=fields.ARP_THA),
    **_symbols(icmp(), icmp4__type=fields.ICMP_TYPE, icmp4__code=fields.ICMP_CODE),
    **_symbols(_ICMP6, icmp6__type=fields.ICMP6_TYPE, icmp6__code=fields.ICMP6_CODE),
    **_symbols((), nd__target=fields.ND_TARGET, nd__sll=fields.ND_SLL, nd__tll=fields.ND_TLL),
    **_symbols(_TCP, tcp__src=fields.TCP_SRC, tcp__dst=fields.TCP_DST),
    **_symbols(_UDP, udp__src=fields.UDP_SRC, udp__dst=fields.UDP_DST),
    **_symbols(_SCTP, sctp__src=fields.SCTP_SRC, sctp__dst=fields.SCTP_DST),
}

GROUP_MACS = "01:00:00:00:00:00/01:00:00:00:00:00"
_PREDICATES: dict[str, Alternatives] = {
    "1": [()],
    "ip": [ip(), ipv6()],
    "ip4": [ip()],
    "ip6": [ipv6()],
    "arp": [arp()],
    "icmp4": [icmp()],
    "icmp6": [_ICMP6],
    "nd": [_SOLICITATION, _ADVERTISEMENT],
    "nd_ns": [_SOLICITATION],
    "nd_na": [_ADVERTISEMENT],
    "tcp": [_TCP],
    "udp": [_UDP],
    "sctp": [_SCTP],
    "ip.is_frag": [match(nw_frag="yes")],
    "ip.later_frag": [match(nw_frag="later")],
    "!ip.later_frag": [match(nw_frag="not_later")],
    "!eth.mcast": [match(dl_dst="00:00:00:00:00:00/01:00:00:00:00:00")],
    "eth.mcast": [match(dl_dst=GROUP_MACS)],
    "eth.src[40]": [match(dl_src=GROUP_MACS)],
    "vlan.present": [match(fields.VLAN_VID.whole.equals(VLAN_PRESENT, VLAN_PRESENT))],
    **{f"ct.{state}": [match(ct_state=f"+trk+{state}")] for state in ("new", "rel", "rpl", "inv")},
    "!ct.rpl": [match(ct_state="+trk-rpl")],
}


def clauses(view: View, where: Datapath, text: str) -> tuple[list[Term], list[Alternatives]]:
    """The conditions that must all hold, and the clauses that leave a choice.

    The datapath matters, since a port's key means nothing elsewhere.
    """
    common: list[Term] = []
    choices = []
    for clause in text.split(" && "):
        has_names = '"' in clause or "@" in clause or "$" in clause
        alternatives = _named(view, where, clause) if has_names else _plain(clause)
        if len(alternatives) == 1:
            common += alternatives[0]
        else:
            choices.append(alternatives)
    return common, choices


@lru_cache(maxsize=1 << 10)
def _plain(clause: str) -> Alternatives:
    if clause in _PREDICATES:
        return _PREDICATES[clause]
    if clause.startswith("("):
        return [one for part in clause[1:-1].split(" || ") for one in _plain(part)]
    if " & " in clause:
        return [tuple(chain(*each)) for each in product(*map(_plain, clause.split(" & ")))]
    if " == " in clause:
        (bits, needs), values = _comparison(clause)
        return [(*needs, *narrowed(_equal(bits, value))) for value in values]
    if " <= " in clause:
        first, name, last = clause.split(" <= ")
        bits, needs = SYMBOLS[name]
        return [(*needs, bits.equals(*pair)) for pair in masked_range(int(first), int(last))]
    return [(SYMBOLS[clause.lstrip("!")].bits.equals(not clause.startswith("!")),)]


def _named(view: View, where: Datapath, clause: str) -> Alternatives:
    (bits, needs), values = _comparison(clause)
    return [
        (*needs, bits.equals(one) if isinstance(one, int) else term(bits.field, one))
        for value in values
        for one in _resolved(view, where, value)
    ]


def _comparison(clause: str) -> tuple[Symbol, list[str]]:
    name, _, values = clause.partition(" == ")
    return SYMBOLS[name], values.strip("{}").split(", ")


def _resolved(view: View, where: Datapath, value: str) -> Iterator[int | str]:
    if value.startswith('"'):
        yield bound(view, value[1:-1])[0]
    elif value.startswith("@"):
        yield from (
            port.status.key for port in _members(view, value[1:]) if port.spec.switch == where.name
        )
    elif value.startswith("$"):
        group, _, version = value[1:].rpartition("_")
        addresses = (
            port.spec.ip if version == "ip4" else port.spec.ip6 for port in _members(view, group)
        )
        yield from filter(None, addresses)
    else:
        yield value


def _members(view: View, group: str) -> Iterator[LogicalPort]:
    names = found.spec.ports if (found := view.get(PortGroup, group)) else ()
    return filter(None, (view.get(LogicalPort, name) for name in names))


def _equal(bits: Bits, value: str) -> Term:
    return bits.equals(int(value)) if value.isdigit() else read_term(bits.field, value)
