"""Transactions on Open vSwitch's database (RFC 7047), without the cost of starting `ovs-vsctl`."""

from __future__ import annotations

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ryu_apps.errors import SwitchError

_SECONDS = 10


def transact(run_folder: Path, *operations: dict[str, Any]) -> list[dict[str, Any]]:
    """Each operation's result. It does not wait for `ovs-vswitchd` to act on the change."""
    request = {"id": 0, "method": "transact", "params": ["Open_vSwitch", *operations]}
    try:
        reply = _exchange(run_folder / "db.sock", msgspec.json.encode(request))
    except OSError as error:
        raise SwitchError(
            f"ovsdb-server does not answer in {run_folder} ({error.strerror or error});"
            " see the node's ryushift-switch pod"
        ) from None
    results: list[dict[str, Any]] = reply["result"] or []
    for outcome in (reply, *results):
        if outcome and outcome.get("error"):
            raise SwitchError(f"ovsdb-server: {outcome.get('details') or outcome['error']}")
    return results


def add_port(run_folder: Path, bridge: str, name: str) -> None:
    interface = {"name": name}
    port = {"name": name, "interfaces": ["named-uuid", "interface"]}
    where, added = [["name", "==", bridge]], [["ports", "insert", ["named-uuid", "port"]]]
    *_, mutated = transact(
        run_folder,
        {"op": "insert", "table": "Interface", "row": interface, "uuid-name": "interface"},
        {"op": "insert", "table": "Port", "row": port, "uuid-name": "port"},
        {"op": "mutate", "table": "Bridge", "where": where, "mutations": added},
    )
    if not mutated["count"]:
        raise SwitchError(f"Open vSwitch has no bridge {bridge}")


def column(run_folder: Path, table: str, name: str) -> set[str]:
    """All the strings in one column of a table."""
    [found] = transact(run_folder, {"op": "select", "table": table, "where": [], "columns": [name]})
    cells = (row[name] for row in found["rows"])
    return {text for cell in cells for text in ([cell] if isinstance(cell, str) else cell[1])}


def _exchange(path: Path, request: bytes) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS)
        connection.connect(str(path))
        connection.sendall(request)
        received = b""
        while more := connection.recv(1 << 20):
            received += more
            with suppress(msgspec.DecodeError):  # nothing but its syntax ends a message
                return msgspec.json.decode(received)
    raise ConnectionError("it closed the connection")
