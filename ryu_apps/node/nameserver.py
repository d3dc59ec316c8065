"""The DNS server at each node's gateway address. It knows the cluster, and asks nobody else."""

from __future__ import annotations

import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

import dns.exception
import dns.flags
import dns.message
import dns.opcode
import dns.query
import dns.rcode
import dns.rdataclass
import dns.rdatatype
import dns.rrset

from ryu_apps.node.names import records
from ryu_apps.state.cluster import View
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

TTL = 1
MAX_ALIASES = 8
MAX_TCP_CLIENTS = 64
"""For each node."""
_TCP_IDLE_SECONDS = 5
_SMALLEST_DATAGRAM, _LARGEST_MESSAGE = 512, 65535


class NameServer:
    """Answers from `view`, which may be changed or replaced while `lock` is held."""

    def __init__(self, view: View, lock: AbstractContextManager[object]) -> None:
        self.view = view
        self._lock = lock

    def serve(self, udp: socket.socket, tcp: socket.socket) -> Callable[[], None]:
        """Answer on two bound sockets, until the function returned is called. It closes them."""
        stopped = threading.Event()

        def stop() -> None:
            stopped.set()
            for listener in udp, tcp:
                # It wakes a blocked thread, though it fails on a socket that has no peer.
                with suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)

        tcp.listen()
        _spawn(self._serve, self._answer_datagram, udp, stopped)
        seats = threading.Semaphore(MAX_TCP_CLIENTS)
        _spawn(self._serve, partial(self._accept, seats), tcp, stopped)
        return stop

    def answer(self, query: dns.message.Message, asker: str) -> dns.message.Message:
        response = dns.message.make_response(query, recursion_available=True)
        response.flags |= dns.flags.AA
        if query.opcode() != dns.opcode.QUERY:
            response.set_rcode(dns.rcode.NOTIMP)
        elif len(query.question) != 1:
            response.set_rcode(dns.rcode.FORMERR)
        elif query.question[0].rdclass != dns.rdataclass.IN:
            response.set_rcode(dns.rcode.REFUSED)
        else:
            response.set_rcode(self._fill(response, asker))
        return response

    def _fill(self, response: dns.message.Message, asker: str) -> dns.rcode.Rcode:
        name, wanted = response.question[0].name, response.question[0].rdtype
        for _ in range(MAX_ALIASES):
            with self._lock:
                found = records(self.view, name.to_text(omit_final_dot=True).lower(), asker)
            if not found:
                return dns.rcode.NXDOMAIN
            kind = dns.rdatatype.from_text(found[0].type)
            try:
                rrset = dns.rrset.from_text_list(name, TTL, "IN", kind, [one.data for one in found])
            except dns.exception.DNSException:
                break  # Kubernetes allows names that are too long for DNS
            if kind in (wanted, dns.rdatatype.CNAME) or wanted == dns.rdatatype.ANY:
                response.answer.append(rrset)
            if kind != dns.rdatatype.CNAME or kind == wanted:
                return dns.rcode.NOERROR
            name = rrset[0].target
        response.answer.clear()
        return dns.rcode.SERVFAIL

    def _serve(
        self,
        take_one: Callable[[socket.socket], None],
        listener: socket.socket,
        stopped: threading.Event,
    ) -> None:
        def serve() -> None:
            while not stopped.is_set():
                try:
                    take_one(listener)
                except (ConnectionError, dns.exception.DNSException) as error:
                    log.debug("a client went away, or sent no query: %s", error)
                except OSError:
                    if not stopped.is_set():
                        raise

        with listener:
            supervise("name server", serve)

    def _answer_datagram(self, listener: socket.socket) -> None:
        data, peer = listener.recvfrom(_LARGEST_MESSAGE)
        query = dns.message.from_wire(data)
        reply = _wire(self.answer(query, peer[0]), max(query.payload, _SMALLEST_DATAGRAM))
        try:
            listener.sendto(reply, peer)
        except OSError as error:  # one client's odd address must not pause the others
            log.debug("cannot answer %s: %s", peer[0], error)

    def _accept(self, seats: threading.Semaphore, listener: socket.socket) -> None:
        client, peer = listener.accept()
        if seats.acquire(blocking=False):
            _spawn(self._converse, client, peer[0], seats)
        else:
            client.close()

    def _converse(self, client: socket.socket, asker: str, seats: threading.Semaphore) -> None:
        try:
            with client, suppress(OSError, EOFError, dns.exception.DNSException):
                client.setblocking(False)
                while True:
                    deadline = time.time() + _TCP_IDLE_SECONDS
                    query, _ = dns.query.receive_tcp(client, deadline)
                    wire = _wire(self.answer(query, asker), _LARGEST_MESSAGE)
                    dns.query.send_tcp(client, wire, deadline)
        finally:
            seats.release()


def _wire(response: dns.message.Message, room: int) -> bytes:
    try:
        return response.to_wire(max_size=room)
    except dns.exception.TooBig:
        response.answer.clear()
        response.flags |= dns.flags.TC
        return response.to_wire()


def _spawn(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, name="names", daemon=True).start()
