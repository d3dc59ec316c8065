"""Gives each guest cell a host cell of its own: bipartite matching."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

Options = Sequence[Sequence[int]]
"""For each host cell, the guest cells that it could hold."""


def match(options: Options, order: Iterable[int], guests: int) -> list[int] | None:
    """The host of each guest, using the earliest hosts of `order` that any matching can.

    A host that has been matched stays so while later ones are added, hence the earliest win.
    """
    hosts: dict[int, int] = {}

    def augment(host: int, seen: set[int]) -> bool:
        for guest in options[host]:
            if guest not in hosts:
                hosts[guest] = host
                return True
        for guest in options[host]:
            if guest not in seen:
                seen.add(guest)
                if augment(hosts[guest], seen):
                    hosts[guest] = host
                    return True
        return False

    for host in order:
        if augment(host, set()) and len(hosts) == guests:
            return [hosts[guest] for guest in range(guests)]
    return None


class Families:
    """Families of sets of host cells, each family as one integer.

    Bit `s` stands for the set whose members are the bits of `s`. Sixteen cells make 8 KiB, so one
    operation treats all 65,536 sets in microseconds. That is what keeps PCI affinity exact: with
    several aliases it is a covering problem, which no greedy choice solves.
    """

    def __init__(self, hosts: int) -> None:
        self.all = (1 << (1 << hosts)) - 1
        self.holding = [self._holding(host, hosts) for host in range(hosts)]
        self._lacking = [self.all ^ family for family in self.holding]

    def matchable(self, options: Options, guests: int) -> int:
        """The sets that can hold all the guests, one in each cell."""
        family = 1
        for guest in range(guests):
            grown = 0
            for host, fitting in enumerate(options):
                if guest in fitting:
                    grown |= (family & self._lacking[host]) << (1 << host)
            family = grown
        return family

    def weighing(self, weights: Sequence[tuple[Iterable[int], int]], least: int) -> int:
        """The sets that gain `least`, where a weight is gained by holding any of its hosts."""
        gaining, left = [self.all] + [0] * least, sum(weight for _, weight in weights)
        for hosts, weight in weights:
            near, left = 0, left - weight
            for host in hosts:
                near |= self.holding[host]
            for gain in range(least, max(0, least - left - 1), -1):
                gaining[gain] |= gaining[max(0, gain - weight)] & near
        return gaining[least]

    def earliest(self, family: int, order: Iterable[int]) -> list[int]:
        """The set of a family that has the earliest hosts of `order`."""
        chosen = []
        for host in order:
            if narrower := family & self.holding[host]:
                family = narrower
                chosen.append(host)
        return chosen

    @staticmethod
    def _holding(host: int, hosts: int) -> int:
        family = ((1 << (1 << host)) - 1) << (1 << host)
        for later in range(host + 1, hosts):
            family |= family << (1 << later)
        return family


families = cache(Families)
