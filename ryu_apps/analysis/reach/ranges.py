"""Addresses of both families as spans of one line, on which IPv6 comes after IPv4."""

from __future__ import annotations

from collections.abc import Iterable
from ipaddress import IPv6Address, summarize_address_range

from ryu_apps.state.addresses import prefix_of
from ryu_apps.state.spans import Span, cidrs, merged

IPV6_START = 1 << 33
"""It leaves a gap, so that no span of one family merges with one of the other."""
EVERY_IPV6 = IPV6_START, IPV6_START + (1 << 128) - 1
BOTH_FAMILIES = 0, EVERY_IPV6[1]


def span_of(cidr: str) -> Span:
    block = prefix_of(cidr)
    start = IPV6_START * (block.version == 6)
    return start + block.first, start + block.last


def cidrs_of(spans: Iterable[Span]) -> list[str]:
    spans = merged(spans)
    found = cidrs(span for span in spans if span[0] < IPV6_START)
    for first, last in (span for span in spans if span[0] >= IPV6_START):
        ends = IPv6Address(first - IPV6_START), IPv6Address(last - IPV6_START)
        found += map(str, summarize_address_range(*ends))
    return found
