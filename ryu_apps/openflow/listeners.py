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
from functools import partial
from typing import Any, NamedTuple, NoReturn

import eventlet
import eventlet.wsgi

from ryu_apps.tls import certified_name, is_loopback

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10
HTTP_CLIENTS = 4096
IDLE_HTTP_SECONDS = 300

NODE, OPENFLOW = "ryushift.node", "ryushift.openflow"
"""In a request's environment: what its certificate names, and OpenFlow's protocol and port."""


class Certificates(NamedTuple):
    """Paths."""

    certificate: str | None
    key: str | None
    authority: str | None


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


def _guard(host: str, option: str, files: Certificates) -> None:
    if not (is_loopback(host) or all(files) or os.environ.get("RYUSHIFT_PLAINTEXT") == "1"):
        give_up(
            f"{option} is off loopback, which needs TLS: give --ctl-cert, --ctl-privkey and"
            " --ca-certs (docs/operations.md shows how to make them). On a network that you"
            " trust, RYUSHIFT_PLAINTEXT=1 does without.",
            2,
        )


def _context(files: Certificates, demand: ssl.VerifyMode) -> ssl.SSLContext | None:
    if not (files.certificate and files.key):
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A client would take a session ticket, which comes unasked, for the start of a reply.
    context.num_tickets = 0
    try:
        context.load_cert_chain(files.certificate, files.key)
        if files.authority:
            context.load_verify_locations(files.authority)
            context.verify_mode = demand
    except OSError as error:
        give_up(f"cannot load --ctl-cert, --ctl-privkey or --ca-certs: {error}", 2)
    return context


def _secured(context: ssl.SSLContext, connection: Any) -> Any:
    connection.settimeout(HANDSHAKE_SECONDS)
    secured = context.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
    try:
        secured.do_handshake()
    except OSError:
        secured.close()
        raise
    return secured


class OpenFlowServer:
    """Takes the arguments of Ryu's `StreamServer`."""

    def __init__(
        self, address: tuple[str, Any], handle: Callable[[Any, Any], None], **tls: Any
    ) -> None:
        files = Certificates(*map(tls.get, ("certfile", "keyfile", "ca_certs")))
        _guard(address[0], "--ofp-listen-host", files)
        self._handle, self._tls = handle, _context(files, ssl.CERT_REQUIRED)
        option = f"--ofp-{'ssl' if tls else 'tcp'}-listen-port"
        if address[1] is None:  # Ryu has a default only while neither option is given
            give_up(f"{'with' if tls else 'without'} a certificate, the port is {option}", 2)
        self._listener = _listen(*address, option)
        log.info("OpenFlow on %s:%s:%d", "ssl" if tls else "tcp", *address)

    def serve_forever(self) -> None:
        while True:
            eventlet.spawn_n(self._serve, *self._listener.accept())

    def _serve(self, connection: Any, address: Any) -> None:
        try:
            if self._tls:
                connection = _secured(self._tls, connection)
            self._handle(connection, address)
        except OSError as error:
            log.warning("the connection from %s failed: %s", address[0], error)
        finally:
            connection.close()


class _Https(eventlet.wsgi.HttpProtocol):  # type: ignore[misc]
    """Eventlet would shake hands as it accepts, so that one silent client held up all others."""

    def __init__(self, context: ssl.SSLContext, state: list[Any], server: Any) -> None:
        try:
            state[1] = _secured(context, state[1])
            state[1].settimeout(IDLE_HTTP_SECONDS)
            self._node = certified_name(state[1])
            super().__init__(state, server)
        except ssl.SSLCertVerificationError as error:
            log.warning("the certificate from %s is refused: %s", state[0][0], error.verify_message)
        except OSError as error:
            log.debug("the connection from %s failed: %s", state[0][0], error)

    def get_environ(self) -> dict[str, Any]:
        return {**super().get_environ(), "wsgi.url_scheme": "https", NODE: self._node}


def serve_http(application: Application, host: str, port: int, files: Certificates) -> None:
    """With TLS off loopback. A client needs no certificate, since the token serves as well."""
    _guard(host, "--wsapi-host", files)
    tls = None if is_loopback(host) else _context(files, ssl.CERT_OPTIONAL)
    eventlet.spawn_n(
        eventlet.wsgi.server, _listen(host, port, "--wsapi-port"), application,
        log=logging.getLogger(f"{__name__}.http"), log_output=False, debug=False,
        minimum_chunk_size=0, max_size=HTTP_CLIENTS, socket_timeout=IDLE_HTTP_SECONDS,
        protocol=partial(_Https, tls) if tls else eventlet.wsgi.HttpProtocol,
    )  # fmt: skip
    logging.getLogger(f"{__name__}.http").setLevel(logging.WARNING)
    log.info("REST on %s://%s:%d", "https" if tls else "http", host, port)
