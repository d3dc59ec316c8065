"""Cuts Endpoints and EndpointSlices into pieces, so that a node recompiles only one of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import isqrt
from zlib import crc32

from ryu_apps.resources.kubernetes.endpoints import Endpoint, EndpointGroup, Listing


@dataclass(frozen=True, eq=False)
class Piece:
    """Some endpoints of a listing. Equal pieces are one object, so they compare at no cost."""

    group: EndpointGroup


class _Version:
    """Lets a cache know a listing by its identity, without reading it."""

    def __init__(self, listing: Listing) -> None:
        self.listing = listing

    def __hash__(self) -> int:
        return id(self.listing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Version) and other.listing is self.listing


_piece_of = lru_cache(maxsize=1 << 14)(Piece)


def pieces(listing: Listing) -> list[Piece]:
    """A listing, cut up once for all nodes. One endpoint's change alters one piece."""
    return _pieces(_Version(listing))


@lru_cache(maxsize=256)
def _pieces(version: _Version) -> list[Piece]:
    return [_piece_of(piece) for group in version.listing.groups() for piece in _cut(group)]


def _cut(group: EndpointGroup) -> Iterator[EndpointGroup]:
    """A change costs the number of pieces and the size of one, so both are near the square root."""
    count = 1 << isqrt(len(group.endpoints) // 8).bit_length()
    buckets: defaultdict[int, list[Endpoint]] = defaultdict(list)
    for endpoint in group.endpoints:
        buckets[crc32(endpoint.ip.encode()) % count].append(endpoint)
    return (EndpointGroup(tuple(sorted(bucket)), group.ports) for bucket in buckets.values())
