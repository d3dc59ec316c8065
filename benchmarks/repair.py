"""From damage to a switch until it is right again, with 10,000 ports on either bridge."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from benchmarks.figures import Figure, after_pause, sampled
from benchmarks.sides import Br0, BrInt
from benchmarks.workload import Workload
from tests.support.dumps import ofctl

RUNS = 5


def measure() -> Iterator[Figure]:
    for kind in (Br0, BrInt):
        with kind(Workload(10_000)) as side:
            side.load()
            for name, damage in (
                ("a flow added by hand", partial(_add_flow, side, count(1))),
                ("every flow deleted", partial(_by_hand, side, "del-flows")),
                ("connected anew, and empty", partial(_reconnect, side)),
            ):
                mend = partial(_mended, side, damage, _flow_count(side))
                samples = sampled(partial(after_pause, mend), RUNS)
                yield Figure(f"{side.bridge}: {name}", samples, 2, "s")


def _by_hand(side: BrInt, verb: str, *flows: str) -> None:
    ofctl(side.switch, verb, side.bridge, *flows)


def _add_flow(side: BrInt, numbers: Iterator[int]) -> None:
    _by_hand(side, "add-flow", f"udp,udp_dst={next(numbers)},actions=drop")


def _reconnect(side: BrInt) -> None:
    """What the controller sees of a restarted `ovs-vswitchd`."""
    side.switch.vsctl("del-controller", side.bridge)
    _by_hand(side, "del-flows")
    side.switch.vsctl("set-controller", side.bridge, side.controller.target)


def _mended(side: BrInt, damage: Callable[[], None], flows: int) -> None:
    damage()
    while _flow_count(side) != flows:
        time.sleep(0.005)


def _flow_count(side: BrInt) -> int:
    return int(ofctl(side.switch, "dump-aggregate", side.bridge).rpartition("=")[2])
