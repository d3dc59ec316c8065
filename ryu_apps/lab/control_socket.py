"""Answers the requests that come in on the lab's control socket."""

from __future__ import annotations

import socket
import socketserver
from contextlib import suppress
from ipaddress import ip_address

import msgspec

from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.lab import capture, probes
from ryu_apps.lab.directory import Directory
from ryu_apps.lab.protocol import (
    Answer,
    Endpoint,
    Failure,
    Listen,
    Locate,
    Power,
    Probe,
    Pull,
    Reconnect,
    Request,
    Reshape,
    Send,
    Sync,
)
from ryu_apps.lab.reconciler import LabReconciler
from ryu_apps.lab.servers import Listener
from ryu_apps.lab.underlay import LinuxBridge
from ryu_apps.node.network import DEVICE
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.ovn.ports import LogicalPort

_NODE_PORTS = range(30000, 32768)
_LARGEST_PAYLOAD = 65000


class ControlSocket(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, path: str, reconciler: LabReconciler) -> None:
        super().__init__(path, _Call)
        self._reconciler = reconciler

    def answer(self, request: Request) -> object:
        if isinstance(request, Sync):
            self._reconciler.catch_up()
            return None
        if isinstance(request, Reconnect):
            self._reconciler.await_switches()
            return None
        # The lab is of use with its controller down, and with one pod that could not be made.
        with suppress(RyushiftError):
            self._reconciler.catch_up()
        inventory = self._reconciler.inventory()
        directory = Directory(inventory.endpoints)
        if isinstance(request, Locate):
            return directory.find(request.name)
        if isinstance(request, Send):
            return self._probe(request, directory)
        if isinstance(request, Power):
            if (node := directory.find(request.node)).kind not in ("node", "switch"):
                raise InvalidError(f"{request.node} has no Open vSwitch to stop or start")
            self._reconciler.power(node.name, request.on)
            return None
        if isinstance(request, Reshape):
            self._reconciler.reshape(request.interfaces, request.shape)
            return None
        if isinstance(request, Pull):
            self._reconciler.pull(request.wires, request.up)
            return None
        if isinstance(request, Listen):
            return self._listen(directory.find(request.endpoint), request.device, directory)
        return inventory

    def _listen(
        self, endpoint: Endpoint, device: str | None, directory: Directory
    ) -> socket.socket:
        if not endpoint.pid and not device:  # a virtual machine's frames pass its port on the node
            with self._reconciler.informer.lock:
                device = self._reconciler.informer.cluster.require(
                    LogicalPort, endpoint.name
                ).spec.port
            endpoint = directory.find(endpoint.node)
        if endpoint.kind == "switch" and not device:
            ends = (end for wire in self._reconciler.inventory().wires for end in wire.ends)
            ports = ", ".join(sorted(end.device for end in ends if end.owner == endpoint.name))
            raise InvalidError(f"{endpoint.name} is a switch; name one of its ports: {ports}")
        usual = LinuxBridge.BRIDGE if endpoint.kind == "underlay" else DEVICE
        return capture.listen(endpoint.enterable().pid, device or usual, endpoint.name)

    def _probe(self, request: Send, directory: Directory) -> list[Answer]:
        aimed, listeners = [], set()
        for probe in map(_checked, request.probes):
            source = directory.find(probe.source).enterable()
            if address := self._unnamed(probe.destination):
                aimed.append(probes.Aimed(probe, source, address, directory.at(address)))
                continue
            target = directory.find(probe.destination)
            if not (address := target.ip6 if probe.ipv6 else target.ip):
                raise InvalidError(f"{probe}: {target.name} has no such address")
            doubtful = bool(target.pid) and (source.is_logical or target.is_logical)
            aimed.append(probes.Aimed(probe, source, address, target, doubtful))
            # A listener on a NodePort would answer for a Service that does not.
            is_node_port = target.kind == "node" and probe.port in _NODE_PORTS
            if probe.port and target.pid and not is_node_port:
                listeners.add(Listener(target, probe.protocol, probe.port, probe.ipv6))
        self._reconciler.servers.hold(listeners)
        try:
            return probes.send(aimed, request.timeout)
        finally:
            self._reconciler.servers.release(listeners)

    def _unnamed(self, destination: str) -> str | None:
        """The address of a destination that is not an endpoint's name."""
        with suppress(ValueError):
            return str(ip_address(destination))
        kind, *path = destination.split("/")
        if kind != "svc" or len(path) != 2:
            return None
        with self._reconciler.informer.lock:
            service = self._reconciler.informer.cluster.require(Service, path[1], path[0])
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
    server: ControlSocket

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
            if isinstance(wire := reply[1], socket.socket):
                with wire:
                    socket.send_fds(self.connection, [b" "], [wire.fileno()])
                reply = None, None
            self.wfile.write(msgspec.json.encode(reply))
