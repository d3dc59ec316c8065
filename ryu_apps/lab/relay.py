"""The only way out of a lab: Unix sockets that lead to the controller's TCP ports."""

from __future__ import annotations

import asyncio
import time
from contextlib import closing, suppress
from pathlib import Path

from ryu_apps.lab.registry import socket_path

_PATIENCE = 0.9
"""How long a caller is kept while the controller is down. Open vSwitch redials after a second,
so it is nearly always on the line when the controller returns."""

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(folder: Path, name: str, host: str, port: int, tls: bool = False) -> None:
    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await _dial(host, port, tls)
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    with socket_path(folder, name) as path:
        await asyncio.start_unix_server(carry, path, backlog=1024)
    (folder / name).chmod(0o600)


async def _dial(host: str, port: int, tls: bool) -> Stream:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            return await asyncio.open_connection(host, port, ssl=tls)
        await asyncio.sleep(0.03)
    raise ConnectionRefusedError


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
