"""The controller's two listening sockets.

They stand in for Ryu's, which share a busy port in silence (SO_REUSEPORT), and which lose their
certificate after the first TLS connection.
"""

from __future__ import annotations

import logging
import os
import resource
import socket
import ssl
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

import eventlet
import eventlet.wsgi
from eventlet.green.ssl import GreenSSLSocket

from ryu_apps import settings
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.supervisor import supervise
from ryu_apps.tls import certified_name, is_loopback

Application = Callable[[dict[str, Any], Any], Iterable[bytes]]

log = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10
HTTP_CLIENTS = 4096
IDLE_HTTP_SECONDS = 300
FIRST_REQUEST_SECONDS = 20
"""How long a new connection may stay silent."""
_SPARE_FILES = 64
"""Kept from REST's clients, for the store, subprocesses and some switches."""
_ACCEPT_PAUSE_SECONDS = 0.05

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


_opened_early: dict[tuple[str, int], Any] = {}


def open_early(host: str, port: int) -> None:
    """Open the socket of an `OpenFlowServer` that is yet to come, and will report any failure."""
    with suppress(OSError, OverflowError):
        _opened_early[host, port] = _open(host, port)


def _open(host: str, port: int) -> Any:
    family = socket.AF_INET6 if is_ipv6(host) else socket.AF_INET
    listener = eventlet.listen((host, port), family, backlog=1024, reuse_port=False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _listen(host: str, port: int, option: str) -> Any:
    try:
        return _open(host, port)
    except OSError as error:
        give_up(f"cannot listen on {host}:{port}: {error.strerror}; choose another with {option}")


def _accept(listener: Any, serve: Callable[[Any, Any], None], spawn: Callable[..., None]) -> None:
    """Serve each connection in a green thread. With no file to spare, it waits in the backlog."""
    told = False
    while True:
        try:
            connection, address = listener.accept()
        except OSError as error:
            if not told:
                log.warning("cannot accept connections for now: %s", error.strerror)
            told = True
            eventlet.sleep(_ACCEPT_PAUSE_SECONDS)
        else:
            told = False
            spawn(serve, connection, address)


def _forgetting_errors(call: Callable[..., Any]) -> Callable[..., Any]:
    """Empty OpenSSL's queue of errors whenever a TLS call fails.

    Python 3.13 leaves a broken pipe there. Green threads share the queue, so the next
    connection that has to wait for data would be told of that error as its own.
    """

    def guarded(*arguments: Any, **options: Any) -> Any:
        try:
            return call(*arguments, **options)
        except OSError:
            with suppress(ssl.SSLError):  # Python does empty the queue as it raises this
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).set_ciphers("none")
            raise

    return guarded


GreenSSLSocket._call_trampolining = _forgetting_errors(GreenSSLSocket._call_trampolining)


def _guard(host: str, option: str, files: Certificates) -> None:
    if not (is_loopback(host) or all(files) or settings.PLAINTEXT.is_on):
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
        self._listener = _opened_early.pop(address, None) or _listen(*address, option)
        log.info("OpenFlow on %s:%s:%d", "ssl" if tls else "tcp", *address)

    def serve_forever(self) -> None:
        supervise(
            "OpenFlow listener", partial(_accept, self._listener, self._serve, eventlet.spawn_n)
        )

    def _serve(self, connection: Any, address: Any) -> None:
        try:
            if self._tls:
                connection = _secured(self._tls, connection)
            self._handle(connection, address)
        except OSError as error:
            log.warning("the connection from %s failed: %s", address[0], error)
        finally:
            connection.close()


class _Http(eventlet.wsgi.HttpProtocol):  # type: ignore[misc]
    """Eventlet's handler, which also times a silent client out and always closes its files."""

    def setup(self) -> None:
        super().setup()
        self.connection.settimeout(FIRST_REQUEST_SECONDS)

    def get_environ(self) -> dict[str, Any]:
        self.connection.settimeout(IDLE_HTTP_SECONDS)
        environ: dict[str, Any] = super().get_environ()
        if isinstance(self.connection, GreenSSLSocket):
            environ |= {"wsgi.url_scheme": "https", NODE: certified_name(self.connection)}
        return environ

    def finish(self) -> None:
        # Each holds the socket open, and closing one fails if it has unsent data for a lost client.
        for file in (self.wfile, self.rfile):
            with suppress(OSError):
                file.close()


def serve_http(application: Application, host: str, port: int, files: Certificates) -> None:
    """Serve REST, with TLS off loopback. A client may show the token or a certificate."""
    _guard(host, "--wsapi-host", files)
    tls = None if is_loopback(host) else _context(files, ssl.CERT_OPTIONAL)
    listener, quiet = _listen(host, port, "--wsapi-port"), logging.getLogger(f"{__name__}.http")
    quiet.setLevel(logging.WARNING)
    server = eventlet.wsgi.Server(
        listener, listener.getsockname(), application, log=quiet, log_output=False, debug=False,
        minimum_chunk_size=0, protocol=_Http,
    )  # fmt: skip

    def serve(connection: Any, address: Any) -> None:
        try:
            # Here and not as it is accepted, where one silent client would hold up all others.
            connection = _secured(tls, connection) if tls else connection
            server.process_request([address, connection, eventlet.wsgi.STATE_IDLE])
        except ssl.SSLCertVerificationError as error:
            log.warning("the certificate from %s is refused: %s", address[0], error.verify_message)
        except OSError as error:
            log.debug("the connection from %s failed: %s", address[0], error)
        finally:
            connection.close()

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    clients = eventlet.GreenPool(min(HTTP_CLIENTS, max(most_files - _SPARE_FILES, most_files // 2)))
    eventlet.spawn_n(supervise, "REST listener", partial(_accept, listener, serve, clients.spawn_n))
    log.info("REST on %s://%s:%d", "https" if tls else "http", host, port)
