"""The only way out of a lab: Unix sockets that lead to the controller's TCP ports."""

from __future__ import annotations

import asyncio
import time
from contextlib import closing, suppress
from pathlib import Path

from ryu_apps.lab.registry import socket_path

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(
    folder: Path, name: str, host: str, port: int, *, tls: bool = False, patience: float = 0
) -> None:
    """While the controller is down, a caller is kept on the line for `patience` seconds."""

    async def dial() -> Stream:
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            with suppress(ConnectionRefusedError):
                return await asyncio.open_connection(host, port, ssl=tls)
            await asyncio.sleep(0.03)
        return await asyncio.open_connection(host, port, ssl=tls)

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await dial()
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    with socket_path(folder, name) as path:
        await asyncio.start_unix_server(carry, path, backlog=1024)
    (folder / name).chmod(0o600)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(1 << 18):
            writer.write(data)
            await writer.drain()
