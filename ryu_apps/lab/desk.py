"""Answers the requests that come in on the lab's control socket."""

from __future__ import annotations

import socketserver
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from ipaddress import IPv4Address

import msgspec

from ryu_apps.errors import InvalidError, NotFoundError, RyushiftError
from ryu_apps.lab import probes
from ryu_apps.lab.keeper import Keeper
from ryu_apps.lab.protocol import (
    Answer,
    Endpoint,
    Failure,
    Locate,
    Power,
    Probe,
    Request,
    Send,
    Sync,
)
from ryu_apps.lab.servers import Listener
from ryu_apps.model.services import Service

_NODE_PORTS = range(30000, 32768)
_LARGEST_PAYLOAD = 65000


class Directory:
    """The lab's endpoints at one moment, by name and by address."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self.named = {endpoint.name: endpoint for endpoint in endpoints}
        self.at = {endpoint.ip: endpoint for endpoint in reversed(endpoints) if endpoint.ip}

    def find(self, name: str) -> Endpoint:
        if found := self.named.get(name) or self.at.get(name) or self.named.get(f"default/{name}"):
            return found
        near = get_close_matches(name, self.named, 1)
        hint = f'did you mean "{near[0]}"?' if near else "`ryushift lab status` lists them"
        raise NotFoundError(f'the lab has no pod, node or external host "{name}"; {hint}')


class Desk(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, path: str, keeper: Keeper) -> None:
        super().__init__(path, _Call)
        self._keeper = keeper

    def answer(self, request: Request) -> object:
        if isinstance(request, Sync):
            self._keeper.catch_up()
            return None
        # The lab is of use with its controller down, and with one pod that could not be made.
        with suppress(RyushiftError):
            self._keeper.catch_up()
        inventory = self._keeper.inventory
        directory = Directory(inventory.endpoints)
        if isinstance(request, Locate):
            return directory.find(request.name)
        if isinstance(request, Send):
            return self._probe(request, directory)
        if isinstance(request, Power):
            if (node := directory.find(request.node)).kind != "node":
                raise InvalidError(f"{request.node} is not a node")
            self._keeper.power(node.name, request.on)
            return None
        return inventory

    def _probe(self, request: Send, directory: Directory) -> list[Answer]:
        aimed, listeners = [], set()
        for probe in map(_checked, request.probes):
            address = self._address(probe.destination, directory)
            source = directory.find(probe.source)
            aimed.append(probes.Aimed(probe, source, address, directory.at.get(address)))
            target = directory.named.get(probe.destination)
            # A listener on a NodePort would answer for a Service that does not.
            if target and probe.port and not (target.kind == "node" and probe.port in _NODE_PORTS):
                listeners.add(Listener(target, probe.protocol, probe.port))
        self._keeper.servers.hold(listeners)
        try:
            return probes.send(aimed, request.timeout)
        finally:
            self._keeper.servers.release(listeners)

    def _address(self, destination: str, directory: Directory) -> str:
        with suppress(ValueError):
            return str(IPv4Address(destination))
        kind, *path = destination.split("/")
        if kind != "svc" or len(path) != 2:
            return directory.find(destination).ip
        with self._keeper.mirror.lock:
            service = self._keeper.mirror.cluster.require(Service, path[1], path[0])
        if not service.ip:
            raise InvalidError(f"{service.key} has no address of its own; probe one of its pods")
        return service.ip


def _checked(probe: Probe) -> Probe:
    if probe.protocol.lower() == "icmp":
        probe = probe._replace(port=None)
    elif probe.protocol.lower() not in ("tcp", "udp", "sctp"):
        raise InvalidError(f"{probe}: the protocol must be tcp, udp, sctp or icmp")
    if not (probe.port is None or 0 < probe.port < 65536) or not 0 < probe.size <= _LARGEST_PAYLOAD:
        raise InvalidError(f"{probe}: a port is 1 to 65535, and a size 1 to {_LARGEST_PAYLOAD}")
    return probe._replace(protocol=probe.protocol.lower())


class _Call(socketserver.StreamRequestHandler):
    server: Desk

    def handle(self) -> None:
        reply: tuple[Failure | None, object]
        try:
            reply = None, self.server.answer(msgspec.json.decode(self.rfile.read(), type=Request))
        except RyushiftError as error:
            reply = Failure(type(error).__name__, str(error)), None
        except msgspec.DecodeError as error:
            reply = (
                Failure(InvalidError.__name__, f"the lab cannot read the request: {error}"),
                None,
            )
        with suppress(BrokenPipeError):
            self.wfile.write(msgspec.json.encode(reply))
