"""A client's connections to one controller. Like the client, it needs only the standard library."""

from __future__ import annotations

import selectors
import socket
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from ryu_apps.errors import InvalidError
from ryu_apps.tls import client_context

CONNECT_SECONDS = 5.0


class Endpoint:
    def __init__(self, url: str) -> None:
        self.url = url.strip().rstrip("/")
        self.idle: list[HTTPConnection] = []

    def connection(self) -> HTTPConnection:
        """An idle one that the other end has not closed, as a restart would, or else a new one."""
        while True:
            try:
                connection = self.idle.pop()
            except IndexError:
                return self._connect(CONNECT_SECONDS)
            if connection.sock and not has_reply(connection.sock, 0):
                return connection
            connection.close()

    def stirs(self, seconds: float) -> bool:
        """Whether it answers anything at all. The kernel accepts calls for a frozen process too."""
        try:
            with closing(self._connect(seconds)) as connection:
                connection.request("OPTIONS", "/healthz")
                connection.getresponse().read()
        except (OSError, HTTPException):
            return False
        return True

    def close(self) -> None:
        idle, self.idle = self.idle, []
        for connection in idle:
            connection.close()

    def _connect(self, seconds: float) -> HTTPConnection:
        try:
            connection = self._unconnected(seconds)
            connection.connect()
        except OSError:
            raise  # a refused certificate is a ValueError as well
        except (ValueError, OverflowError, HTTPException):
            raise InvalidError(
                f'"{self.url}" is not the URL of a controller, such as http://127.0.0.1:8080'
            ) from None
        return connection

    def _unconnected(self, seconds: float) -> HTTPConnection:
        address = urlsplit(self.url)
        if address.scheme == "unix" and (path := self.url.removeprefix("unix:")):
            return _UnixConnection(path, seconds)
        if address.scheme == "http" and address.netloc:
            return HTTPConnection(address.netloc, timeout=seconds)
        if address.scheme == "https" and address.netloc:
            tls = client_context("RYUSHIFT")
            return HTTPSConnection(address.netloc, timeout=seconds, context=tls)
        raise ValueError(self.url)


def has_reply(connection: socket.socket, seconds: float) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(seconds))


class _UnixConnection(HTTPConnection):
    def __init__(self, path: str, timeout: float) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def connect(self) -> None:
        with socket.socket(socket.AF_UNIX) as fresh:
            fresh.connect(self._path)
            self.sock = fresh.dup()
        self.sock.settimeout(self.timeout)
