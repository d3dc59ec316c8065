"""Reads the logical flows that `ovn-sbctl lflow-list` prints."""

from __future__ import annotations

import re
from typing import NamedTuple

SWITCH, ROUTER = "switch", "router"

OPENING = re.compile(r"(?:uuid=(\w+),\s*)?table=(\d+)\s*\(\s*(l[sr]_(?:in|out)_\w+)")
"""How a logical flow begins. An OpenFlow table has no name in brackets."""

_REST = re.compile(r"\s*\),\s*priority=(\d+)\s*,\s*match=\((.*?)\),\s*action=\((.*)\)\s*$")
_HEADING = re.compile(r'Datapath:\s*(?:"([^"]*)"\s*)?(?:aka "([^"]*)"\s*)?\(?([\w-]*)\)?\s*Pipe')


class Datapath(NamedTuple):
    name: str = ""
    uuid: str = ""


class LogicalFlow(NamedTuple):
    line: int
    datapath: Datapath
    cookie: int | None
    """The start of its UUID, which `--uuid` prints and its OpenFlow flows carry."""
    place: int
    """The stage's place in its pipeline."""
    stage: str
    priority: int
    match: str
    actions: str

    def __str__(self) -> str:
        return f"priority={self.priority}, match=({self.match}), action=({self.actions})"

    @property
    def kind(self) -> str:
        return kind_of(self.stage)

    @property
    def is_egress(self) -> bool:
        return is_egress(self.stage)


def kind_of(stage: str) -> str:
    return SWITCH if stage.startswith("ls_") else ROUTER


def is_egress(stage: str) -> bool:
    return stage[3:].startswith("out_")


def stem_of(stage: str) -> str:
    """A stage's name without its kind and pipeline: `acl` for `ls_in_acl`."""
    return stage.split("_", 2)[-1]


def read_heading(line: str) -> Datapath | None:
    """Neutron names a datapath by a UUID, and gives the name that its user chose after "aka"."""
    found = _HEADING.search(line)
    return Datapath(found[2] or found[1] or found[3], found[3]) if found else None


def is_whole(text: str) -> bool:
    """Whether a logical flow is all there, and does not go on in the next line."""
    return "action=(" in text and text.count("(") == text.count(")")


def read_logical_flow(text: str, line: int, datapath: Datapath) -> LogicalFlow:
    opening = OPENING.search(text)
    if not (opening and is_whole(text) and (rest := _REST.match(text, opening.end()))):
        raise ValueError("it is a logical flow that has been cut short")
    uuid, index, stage = opening.groups()
    cookie = int(uuid, 16) if uuid else None
    return LogicalFlow(line, datapath, cookie, int(index), stage, int(rest[1]), rest[2], rest[3])
