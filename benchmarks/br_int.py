"""Logical networks through REST at 10,000 ports, until the switch has confirmed the change."""

from __future__ import annotations

from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.rounds import REPLIES, Row, play
from benchmarks.sides import BrInt
from benchmarks.workload import Workload

OVNS_FLOWS = 82_845
"""Those of OVN 25.03 on this workload. The benchmark `ovn` counts them afresh."""


def measure() -> Iterator[Figure]:
    samples = play(BrInt, Workload(10_000), runs=200, loads=3)
    for row, target in (
        (Row.PORT, 8), (Row.ACL, 15), (Row.LOAD, 2.3), (Row.RESTART, None), (Row.FIRST_PING, None),
    ):  # fmt: skip
        yield Figure(row.title, samples[row], target, row.unit)
    (flows,) = samples[Row.FLOWS]
    yield Figure(f"{flows:,} flows on the node, against OVN's", [flows / OVNS_FLOWS], 0.2, "x")
    for row, sent in ((Row.LEARNED, REPLIES), (Row.HELD_10, 10), (Row.HELD_64, 64)):
        (kept,) = samples[row]
        name = f"{row.title}, {kept:,} {row.unit}: sent / kept"
        yield Figure(name, [sent / kept if kept else sent], 1, "x")
