"""Handing out numbers. The cluster's indexes say what is taken, so a pool stores nothing."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ryu_apps.state.addresses import ip_text, network
from ryu_apps.state.cluster import Draft
from ryu_apps.state.holds import is_held
from ryu_apps.state.resource import AT_ADDRESS, Lookup


def allocate(
    draft: Draft,
    numbers: range,
    holders: Callable[[int], Lookup[Any]],
    reserved: Callable[[int], object] = lambda number: False,
) -> Iterator[int]:
    """Every number that is not `reserved` and has no `holders`. Take one before the next.

    Those that are held back come last, so that a full pool makes a resource wait and not fail.
    """

    def taken(number: int) -> object:
        return draft.count(holders(number)) or reserved(number)

    def taken_or_held(number: int) -> object:
        return draft.count(lookup := holders(number)) or reserved(number) or is_held(draft, lookup)

    yield from free_numbers(numbers, taken_or_held)
    yield from free_numbers(numbers, taken)


def free_numbers(numbers: range, taken: Callable[[int], object]) -> Iterator[int]:
    """Every free number, in rising order where little is taken. Take one before the next.

    A long run of taken numbers is crossed in growing strides, so that the first costs little
    however full the pool is. Gaps that the strides miss come last.
    """
    start = last = probe = numbers.start
    while probe < numbers.stop:
        if taken(probe):
            last, probe = probe + 1, probe + 1 + (probe - start) // 4
        else:
            gap = range(last, probe)
            found = last + bisect_left(gap, True, key=lambda n: not taken(n)) if gap else probe
            yield found
            start = last = probe = found + 1
    yield from (number for number in numbers if not taken(number))


@lru_cache(maxsize=1 << 13)
def host_numbers(cidr: str, skip: int = 0) -> range:
    """The addresses of a network that hosts can have, without the first `skip` of them."""
    block = network(cidr)
    return range(int(block.network_address) + 1 + skip, int(block.broadcast_address))


def free_addresses(draft: Draft, numbers: range) -> Iterator[str]:
    return map(ip_text, allocate(draft, numbers, lambda n: AT_ADDRESS(ip_text(n))))
