"""Reads what a switch sends back."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ryu_apps.openflow.actions import NICIRA
from ryu_apps.openflow.fields import FIELDS, REG, XXREG, Field
from ryu_apps.openflow.messages import MONITOR, Message, Type

_PACKET_IN2 = struct.pack("!II", NICIRA, 30)
_BY_HEADER = {field.header >> 9: field for field in FIELDS.values()}
_ERROR_TYPES = {
    1: "bad request",
    2: "bad action",
    3: "bad instruction",
    4: "bad match",
    5: "flow refused",
    6: "group refused",
    12: "meter refused",
}
_ERRORS = {(5, 1): "the table is full", (12, 10): "out of meters"}

Properties = dict[int, bytes]
"""The parts of an NXT_PACKET_IN2, by their type."""


class Error(NamedTuple):
    """An OpenFlow error's type and code."""

    kind: int
    code: int

    @property
    def is_about_content(self) -> bool:
        """False if it is about the connection or the bundle, as when we are no longer master."""
        return self not in _ABOUT_THE_CONNECTION and self not in _ABOUT_A_BUNDLE

    def __str__(self) -> str:
        words = _ERRORS.get(self) or _ERROR_TYPES.get(self.kind, "refused")
        return f"{words} (OpenFlow error {self.kind}.{self.code})"


TABLE_FULL = Error(5, 1)
_ABOUT_THE_CONNECTION = {Error(1, 5), Error(1, 10)}
_ABOUT_A_BUNDLE = {Error(0xFFFF, code) for code in range(2300, 2316)}


class Port(NamedTuple):
    number: int
    mac: str


class LiveFlow(NamedTuple):
    """A flow that a switch holds, in the switch's own bytes."""

    table: int
    priority: int
    match: bytes
    instructions: bytes
    cookie: int
    packets: int


def oxm_entries(data: bytes) -> list[bytes]:
    entries = []
    while data:
        end = 4 + data[3]
        entries.append(data[:end])
        data = data[end:]
    return entries


def field_values(data: bytes) -> dict[Field, int]:
    """The fields that we know among some OXM entries. Masks are left out."""
    found = {}
    for entry in oxm_entries(data):
        if field := _BY_HEADER.get(int.from_bytes(entry[:3], "big") >> 1):
            found[field] = int.from_bytes(entry[4 : 4 + field.size], "big")
    # A switch spells the wide registers as the narrow ones that they overlie.
    for number, wide in enumerate(XXREG):
        a, b, c, d = [found.get(narrow, 0) for narrow in REG[4 * number : 4 * number + 4]]
        found[wide] = a << 96 | b << 64 | c << 32 | d
    return found


def _records(parts: Iterable[bytes], start: int = 16) -> Iterator[bytes]:
    """The records of a multipart reply, each of which begins with its length."""
    for part in parts:
        at = start
        while at < len(part):
            end = at + int.from_bytes(part[at : at + 2], "big")
            yield part[at:end]
            at = end


def flows(parts: Iterable[bytes]) -> Iterator[LiveFlow]:
    for record in _records(parts):
        table, priority, cookie, packets, length = struct.unpack_from("!2xB9xH10xQQ10xH", record)
        match, instructions = record[52 : 48 + length], record[48 + length + -length % 8 :]
        yield LiveFlow(table, priority, match, instructions, cookie, packets)


def meter_ids(parts: Iterable[bytes]) -> set[int]:
    return {int.from_bytes(record[4:8], "big") for record in _records(parts)}


def definitions(kind: Type, parts: Iterable[bytes]) -> dict[int, Message]:
    """Listed groups or meters, by id, each as the message of that kind which would add it."""
    return {
        int.from_bytes(record[4:8], "big"): Message(kind, bytes(2) + record[2:])
        for record in _records(parts)
    }


def _text(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def datapath_description(reply: bytes) -> str:
    """What `other_config:dp-desc` says; empty where it is unset."""
    text = _text(reply[-256:])
    return "" if text == "None" else text


def is_packet_in(message: bytes) -> bool:
    return message[1] == Type.EXPERIMENTER and message[8:16] == _PACKET_IN2


def packet_in_properties(message: bytes) -> Properties:
    found, at = {}, 16
    while at < len(message):
        kind, length = struct.unpack_from("!HH", message, at)
        found[kind] = message[at + 4 : at + length]
        at += max(8, length + -length % 8)
    return found


def is_flow_statistics(message: bytes) -> bool:
    return message[1] == Type.MULTIPART_REPLY and message[8:10] == b"\0\1"


def is_flow_report(message: bytes) -> bool:
    return message[1] == Type.MULTIPART_REPLY and message[16:24] == MONITOR


def reports_others(report: bytes) -> bool:
    """Whether a flow monitor tells of somebody else's change. It abbreviates our own."""
    abbreviated = b"\0\3"
    return any(event[2:4] != abbreviated for event in _records([report], 24))


def error(message: bytes) -> Error:
    return Error(*struct.unpack_from("!HH", message, 8))
