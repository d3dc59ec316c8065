"""Checks single fields. Their values end up in flows, nftables rules and commands."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from functools import lru_cache
from ipaddress import IPv6Network, ip_address, ip_network

import msgspec

from ryu_apps.state.addresses import ip_number, is_ipv6, mac_number, network, prefix_of

MAX_NAME = 253
MAX_LABEL = 63

NOT_UNICAST = {
    "0.0.0.0/8": "unspecified",
    "127.0.0.0/8": "loopback",
    "169.254.0.0/16": "link-local",
    "224.0.0.0/4": "multicast",
    "240.0.0.0/4": "reserved",
}
NOT_UNICAST6 = {
    IPv6Network("::/8"): "reserved",
    IPv6Network("fe80::/10"): "link-local",
    IPv6Network("ff00::/8"): "multicast",
}

_WORD = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_DNS_LABEL = re.compile(_WORD)
_DNS_NAME = re.compile(rf"{_WORD}(?:\.{_WORD})*")
_DNS_NAME_IN_WORDS = f"at most {MAX_NAME} lower-case letters, digits, and inner hyphens and dots"
_LABEL_TEXT = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_PORT_NAME = re.compile(r"(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*")
_IP_TEXT = re.compile(r"[0-9a-fA-F:.]{2,45}(?:/[0-9]{1,3})?")
_MAC = re.compile(r"[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5}")


class FieldError(Exception):
    """A field is wrong. Whoever catches this knows the file and the resource."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)


def shown(value: object) -> str:
    """A value as an error quotes it: short, and with no control character."""
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= 80 else text[:77] + "..."


def near_miss(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only errors need it

    spelt = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word[:MAX_NAME].lower(), spelt, n=1, cutoff=cutoff)
    return spelt[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """The end of an error's message: the near miss, if there is one."""
    meant = near_miss(word, choices, cutoff)
    return f'; did you mean "{meant}"?' if meant else ""


def expect(holds: object, field: str, wanted: str, value: object) -> None:
    if not holds:
        raise FieldError(field, f"expected {wanted}, not {shown(value)}")


@lru_cache(maxsize=1 << 14)
def dns_label(field: str, name: str) -> None:
    wanted = f"at most {MAX_LABEL} lower-case letters, digits and inner hyphens"
    expect(len(name) <= MAX_LABEL and _DNS_LABEL.fullmatch(name), field, wanted, name)


def is_dns_name(name: str) -> bool:
    return len(name) <= MAX_NAME and bool(_DNS_NAME.fullmatch(name))


def dns_name(field: str, name: str) -> None:
    expect(is_dns_name(name), field, _DNS_NAME_IN_WORDS, name)


def names(field: str, texts: Sequence[str]) -> None:
    for index, text in enumerate(texts):
        dns_name(f"{field}[{index}]", text)
    distinct(field, texts)


def loose_name(field: str, name: str) -> None:
    """A name that is only ever shown. Hand-written samples have capitals and underscores there."""
    wanted = f"at most {MAX_NAME} letters, digits, and inner hyphens, underscores and dots"
    expect(len(name) <= MAX_NAME and _LABEL_TEXT.fullmatch(name), field, wanted, name)


def _is_label_text(text: str) -> bool:
    return len(text) <= MAX_LABEL and bool(_LABEL_TEXT.fullmatch(text))


@lru_cache(maxsize=1 << 14)
def label(field: str, key: str, value: str = "") -> None:
    domain, slash, name = key.rpartition("/")
    text = f"at most {MAX_LABEL} letters, digits, and inner hyphens, underscores and dots"
    valid = _is_label_text(name) and (not slash or is_dns_name(domain))
    expect(valid, field, f'a key of {text}, after an optional "dns.prefix/"', key)
    expect(not value or _is_label_text(value), f"{field}.{key}", text, value)


def labels(field: str, pairs: Mapping[str, str]) -> None:
    for key, value in pairs.items():
        label(field, key, value)


def within(field: str, number: int, low: int, high: int) -> None:
    if not low <= number <= high:
        raise FieldError(field, f"expected a number from {low} to {high}, not {number}")


@lru_cache(maxsize=1 << 12)
def port(field: str, value: int | str) -> None:
    """A port's number, or the name of a container's port."""
    if isinstance(value, int):
        within(field, value, 1, 65535)
    elif value.isdigit():
        problem = "would be a port's name; write a number with no quotes and no leading zero"
        raise FieldError(field, f"{shown(value)} {problem}")
    else:
        wanted = "a port name of at most 15 lower-case letters, digits and inner hyphens"
        expect(len(value) <= 15 and _PORT_NAME.fullmatch(value), field, wanted, value)


def is_address(text: str) -> bool:
    try:
        ip_number(text)
    except ValueError:
        return False
    return True


def is_host_address(text: str) -> bool:
    return is_address(text) and not _special_block(text)


def _special_block(address: str) -> str:
    """The block of NOT_UNICAST that holds an IPv4 address, if one does."""
    number = ip_number(address)
    for block in NOT_UNICAST:
        _, first, last = prefix_of(block)
        if first <= number <= last:
            return block
    return ""


def address(field: str, text: str) -> None:
    """An IPv4 address that a host can have."""
    expect(is_address(text), field, "an IPv4 address", text)
    if block := _special_block(text):
        raise FieldError(field, f"{text} is {NOT_UNICAST[block]} ({block}), not a host's address")


def addresses(field: str, texts: Sequence[str]) -> None:
    for index, text in enumerate(texts):
        address(f"{field}[{index}]", text)
    distinct(field, texts)


def ip_version(cidr: str) -> int | None:
    """4 or 6 for an address with a prefix length; None for anything else."""
    try:
        return ip_network(cidr, strict=False).version if cidr.partition("/")[2].isdigit() else None
    except ValueError:
        return None


def cidr(field: str, text: str) -> None:
    expect(ip_version(text) == 4, field, "an IPv4 CIDR such as 10.0.0.0/24", text)


def subnet(field: str, text: str) -> None:
    """A CIDR from which hosts get addresses."""
    cidr(field, text)
    expect(prefix(field, text) == text, field, f'"{network(text)}"', text)
    for block, sort in NOT_UNICAST.items():
        if network(block).overlaps(network(text)):
            raise FieldError(field, f"{text} overlaps the {sort} range {block}")


def prefix(field: str, text: str, wanted: str = "a CIDR such as 10.0.0.0/24") -> str:
    """The one spelling of a CIDR of either family. A bare address stands for itself alone."""
    try:
        block = ip_network(text if _IP_TEXT.fullmatch(text) else "", strict=False)
    except ValueError:
        raise FieldError(field, f"expected {wanted}, not {shown(text)}") from None
    if block.network_address != ip_address(text.partition("/")[0]):
        raise FieldError(field, f'{text} is not where a network starts; did you mean "{block}"?')
    return str(block)


def prefixes(field: str, texts: Sequence[str]) -> tuple[str, ...]:
    spelt = tuple(prefix(f"{field}[{index}]", text) for index, text in enumerate(texts))
    distinct(field, spelt)
    return spelt


def address6(field: str, text: str) -> str:
    """The one spelling of an IPv6 address that a host can have."""
    wanted = "an IPv6 address"
    expect(is_ipv6(text) and "/" not in text, field, wanted, text)
    return _unicast6(field, prefix(field, text, wanted)).removesuffix("/128")


def subnet6(field: str, text: str) -> str:
    wanted = "an IPv6 /64 such as fd00:1::/64"
    expect(is_ipv6(text) and text.endswith("/64"), field, wanted, text)
    return _unicast6(field, prefix(field, text, wanted))


def _unicast6(field: str, cidr: str) -> str:
    for block, sort in NOT_UNICAST6.items():
        if block.overlaps(IPv6Network(cidr)):
            raise FieldError(field, f"{cidr.removesuffix('/128')} lies in the {sort} range {block}")
    return cidr


def mac(field: str, text: str) -> None:
    expect(_MAC.fullmatch(text), field, "a MAC such as 52:54:00:12:34:56", text)
    number = mac_number(text)
    expect(number and not number >> 40 & 1, field, "a unicast MAC", text)


def at_most(field: str, entries: Sized, limit: int) -> None:
    if len(entries) > limit:
        raise FieldError(field, f"{len(entries)} entries, but the limit is {limit}")


def distinct(field: str, values: Iterable[Hashable]) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise FieldError(field, f"{shown(value)} is given twice")
        seen.add(value)
