"""The controller's two listening sockets.

They stand in for Ryu's, which share a busy port in silence (SO_REUSEPORT), and which lose their
certificate after the first TLS connection.
"""

from __future__ import annotations

import logging
import os
import socket
import ssl
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import eventlet
import eventlet.wsgi

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10
HTTP_CLIENTS = 4096
IDLE_HTTP_SECONDS = 300


def give_up(problem: object, status: int = 1) -> NoReturn:
    """End the process with one line. Ryu would log an exception, and carry on half started."""
    log.error("ryushift: %s", problem)
    os._exit(status)


def _listen(host: str, port: int, option: str) -> Any:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = eventlet.listen((host, port), family, backlog=1024, reuse_port=False)
    except OSError as error:
        give_up(f"cannot listen on {host}:{port}: {error.strerror}; choose another with {option}")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class OpenFlowServer:
    """Takes the arguments of Ryu's `StreamServer`."""

    def __init__(
        self, address: tuple[str, int], handle: Callable[[Any, Any], None], **tls: Any
    ) -> None:
        self._handle = handle
        self._tls: ssl.SSLContext | None = None
        if tls:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            try:
                self._tls.load_cert_chain(tls["certfile"], tls["keyfile"])
                if "ca_certs" in tls:
                    self._tls.load_verify_locations(tls["ca_certs"])
                    self._tls.verify_mode = ssl.CERT_REQUIRED
            except OSError as error:
                give_up(f"cannot load --ctl-cert, --ctl-privkey or --ca-certs: {error}", 2)
        self._listener = _listen(*address, f"--ofp-{'ssl' if tls else 'tcp'}-listen-port")
        log.info("OpenFlow on %s:%s:%d", "ssl" if tls else "tcp", *address)

    def serve_forever(self) -> None:
        while True:
            eventlet.spawn_n(self._serve, *self._listener.accept())

    def _serve(self, connection: Any, address: Any) -> None:
        try:
            if self._tls:
                connection.settimeout(HANDSHAKE_SECONDS)
                connection = self._tls.wrap_socket(connection, server_side=True)
            self._handle(connection, address)
        except OSError as error:
            log.warning("the connection from %s failed: %s", address[0], error)
        finally:
            connection.close()


def serve_http(application: Application, host: str, port: int) -> None:
    eventlet.spawn_n(
        eventlet.wsgi.server, _listen(host, port, "--wsapi-port"), application,
        log=logging.getLogger(f"{__name__}.http"), log_output=False, debug=False,
        minimum_chunk_size=0, max_size=HTTP_CLIENTS, socket_timeout=IDLE_HTTP_SECONDS,
    )  # fmt: skip
    logging.getLogger(f"{__name__}.http").setLevel(logging.WARNING)
    log.info("REST on http://%s:%d", host, port)
