"""A running lab, seen from outside: for the command line, experiments and tests."""

from __future__ import annotations

import os
import re
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ryu_apps.api.client import Client
from ryu_apps.errors import InvalidError, NotFoundError, RyushiftError, UnavailableError
from ryu_apps.home import known_token, search_path
from ryu_apps.lab import protocol, registry
from ryu_apps.lab.capture import Capture
from ryu_apps.lab.link_settings import settings_of
from ryu_apps.lab.protocol import Answer, Endpoint, Failure, Interface, Inventory, Probe, Wire
from ryu_apps.lab.registry import Record
from ryu_apps.resources.links import Shape

__all__ = ["Answer", "Lab", "Probe"]

T = TypeVar("T")

PROBE_SECONDS = 1.0
"""How long a probe waits before it counts as dropped."""
STARTING_SECONDS = 60
_STOPPING_SECONDS = 30


class Process(subprocess.Popen[Any]):
    """A program inside the lab. `nsenter` stands between, and does not pass signals on."""

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            with suppress(OSError):
                children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
                if children:
                    return os.kill(int(children[0]), sig)
        return super().send_signal(sig)


@dataclass
class Reply(Generic[T]):
    value: T
    reconciler: int
    """The id by which we know the process that gave it."""
    descriptors: list[int]


class Lab:
    """An endpoint is `NS/POD`, a logical port, a server, a node, an external host or its address.

    Every call first lets the lab catch up with its controller, if that is running.
    """

    def __init__(self, record: Record, token: str | None = None) -> None:
        self.record = record
        self.api = Client(record.url, token or known_token(record.home))
        self._shown_errors = ""

    @staticmethod
    def attach(name: str | None = None) -> Lab:
        if record := registry.running(name):
            return Lab(record)
        missing = f"no lab named {name!r}" if name else "no lab"
        raise UnavailableError(f"{missing} is running; start one with `ryushift lab up FILE`")

    def apply(self, manifests: Any, **query: Any) -> Any:
        """Like `api.apply`, but returns once the new pods and nodes carry traffic."""
        reply = self.api.apply(manifests, **query)
        self.sync()
        return reply

    def sync(self) -> None:
        self._ask(protocol.Sync(), type(None))

    def inventory(self) -> Inventory:
        return self._ask(protocol.Survey(), Inventory).value

    def address(self, endpoint: str, *, ipv6: bool = False) -> str:
        found = self._ask(protocol.Locate(endpoint), Endpoint).value
        return found.ip6 if ipv6 else found.ip

    def stop_switch(self, node: str) -> None:
        """Kill the `ovs-vswitchd` of a node, or of one of the underlay's switches."""
        self._ask(protocol.Power(node, on=False), type(None))

    def start_switch(self, node: str) -> None:
        self._ask(protocol.Power(node, on=True), type(None))

    def wires_between(self, one: str, other: str) -> list[Wire]:
        names = {self._ask(protocol.Locate(name), Endpoint).value.name for name in (one, other)}
        wires = self.inventory().wires
        if found := [wire for wire in wires if {wire.near, wire.far} == names]:
            return found
        ends = (
            name
            for wire in wires
            if {wire.near, wire.far} & names
            for name in (wire.near, wire.far)
        )
        near = sorted(set(ends) - names)[:12]
        raise NotFoundError(
            f"no link joins {one} and {other}; they have links to {', '.join(near) or 'nothing'}"
        )

    def set_link(self, one: str, other: str, *, up: bool) -> None:
        """Pull the cable between two endpoints, or put it back."""
        self._ask(protocol.Pull(self.wires_between(one, other), up), type(None))

    def shape_link(self, one: str, other: str, **settings: Any) -> None:
        """Give a link Mininet's `bw`, `delay`, `jitter`, `loss` and `max_queue_size`, both ways.

        These replace all that it had, so with none the link is plain again.
        """
        self.shape_interfaces(self._ends_between(one, other), settings)

    def change_link(self, one: str, other: str, change: str) -> None:
        """`change` is `up`, `down`, `plain`, or settings such as `bw=10,delay=5ms`."""
        if change in ("up", "down"):
            self.set_link(one, other, up=change == "up")
        elif change == "plain":
            self.shape_link(one, other)
        elif "=" in change:
            self.shape_interfaces(self._ends_between(one, other), change)
        else:
            raise InvalidError(f'a link can be up, down, plain, or like bw=10; not "{change}"')

    def shape_interfaces(
        self, interfaces: list[Interface], settings: str | Mapping[str, Any]
    ) -> None:
        """Like `shape_link`, for what these interfaces send."""
        shape = Shape(**settings_of("the link", settings))
        self._ask(protocol.Reshape(interfaces, shape), type(None))

    def restart_controller(self) -> None:
        """Kill the lab's own controllers and start them again, with their apps read anew."""
        before = self._current()
        if not before.processes:
            raise InvalidError(
                f"lab {before.name!r} did not start its controller; restart it yourself"
            )
        try:
            os.kill(before.pid, registry.RESTART)
        except PermissionError:
            raise self._not_ours() from None
        deadline = time.monotonic() + STARTING_SECONDS
        while (current := self._current()) == before:
            if time.monotonic() > deadline:
                raise UnavailableError(f"the lab's process {before.pid} does not answer")
            time.sleep(0.02)
        self.api.close()
        self.record, self._shown_errors = current, ""
        self._await_start()
        self._ask(protocol.Reconnect(), type(None))

    def controller_log(self) -> str:
        """What the lab's own controllers, and so their apps, have logged and printed."""
        return "".join(log.read_text(errors="replace") for log in self.record.controller_logs)

    def app_errors(self) -> str:
        """The tracebacks of apps since the controller last started, each once."""
        with suppress(OSError):
            return (self.record.folder / registry.APP_ERRORS).read_text(errors="replace")
        return ""

    def show_app_errors(self) -> None:
        """Print to standard error the tracebacks that this handle has not yet shown."""
        errors = self.app_errors()
        print(errors.removeprefix(self._shown_errors), end="", file=sys.stderr, flush=True)
        self._shown_errors = errors

    def probe_all(self, probes: Iterable[Probe], timeout: float = PROBE_SECONDS) -> list[Answer]:
        """Send probes side by side. A named destination listens for them, even on a closed port."""
        return self._ask(protocol.Send(list(probes), timeout), list[Answer]).value

    def probe(
        self, source: str, destination: str, *, timeout: float = PROBE_SECONDS, **how: Any
    ) -> Answer:
        """`how` is the rest of a `Probe`: port, protocol, size, ipv6."""
        return self.probe_all([Probe(source, destination, **how)], timeout)[0]

    def connects(self, source: str, destination: str, port: int, **how: Any) -> bool:
        return self.probe(source, destination, port=port, **how).answered

    def pings(self, source: str, destination: str, **how: Any) -> bool:
        return self.probe(source, destination, **how).answered

    def capture(self, endpoint: str, device: str | None = None) -> Capture:
        """The frames on an endpoint's `eth0`, which for a node is the underlay, or on `device`."""
        [wire] = self._ask(protocol.Listen(endpoint, device), type(None)).descriptors
        os.set_inheritable(wire, False)
        return Capture(socket.socket(fileno=wire), self.record.pid)

    def entrance(self, endpoint: str) -> list[str]:
        """The start of a command line that runs the rest inside an endpoint."""
        reply = self._ask(protocol.Locate(endpoint), Endpoint)
        process = Path(f"/proc/{reply.reconciler}/root/proc/{reply.value.enterable().pid}")
        inside, pinned = process / "ns", []
        spaces = [f"--net={inside}/net", f"--mount={inside}/mnt", f"--pid={inside}/pid"]
        if reply.value.kind == "server":
            spaces.append(f"--uts={inside}/uts")
            cpus = re.findall(r"Cpus_allowed_list:\s*(\S+)", (process / "status").read_text())
            pinned = ["taskset", "--cpu-list", *cpus]
        if self.record.uid:
            spaces += [f"--user={inside}/user", *["--preserve-credentials"] * bool(os.geteuid())]
        # No proxy can be reached from inside, and curl would try.
        unset = [f"--unset={name}" for name in os.environ if name.lower().endswith("_proxy")]
        settings = {**protocol.OVS_ENVIRONMENT, "PATH": search_path()}
        environment = ["env", *unset, *(f"{name}={value}" for name, value in settings.items())]
        # The directory may be one that the lab cannot see, under /run.
        start = ["sh", "-c", 'cd "$1" 2>/dev/null; shift; exec "$@"', "ryushift", str(Path.cwd())]
        return ["nsenter", *spaces, "setpriv", "--pdeathsig", "HUP", *pinned, *environment, *start]

    def popen(self, endpoint: str, *argv: object, **options: Any) -> Process:
        """Unless `options` say otherwise, the output comes by pipes, as text."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*self.entrance(endpoint), *map(str, argv)]
        return Process(command, **{"stdin": subprocess.DEVNULL, **pipes, **options})

    def run(
        self,
        endpoint: str,
        *argv: object,
        input: str = "",
        timeout: float = 60,
        check: bool = False,
    ) -> subprocess.CompletedProcess[str]:
        with self.popen(endpoint, *argv, stdin=subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(input, timeout)
            finally:
                process.kill()
        if check and process.returncode:
            raise UnavailableError(f"{argv[0]} failed in {endpoint}: {errors.strip() or output}")
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def down(self) -> None:
        """Returns once every process of the lab has ended."""
        self.api.close()
        if not (record := registry.running(self.record.name)) or record.pid != self.record.pid:
            return
        supervisor = os.pidfd_open(self.record.pid)
        try:
            signal.pidfd_send_signal(supervisor, signal.SIGTERM)
            if not select.select([supervisor], [], [], _STOPPING_SECONDS)[0]:
                raise UnavailableError(f"the lab's process {self.record.pid} does not end")
        except PermissionError:
            raise self._not_ours() from None
        finally:
            os.close(supervisor)

    def _ends_between(self, one: str, other: str) -> list[Interface]:
        return [end for wire in self.wires_between(one, other) for end in wire.ends]

    def _current(self) -> Record:
        if (record := registry.running(self.record.name)) and record.pid == self.record.pid:
            return record
        raise UnavailableError(f"lab {self.record.name!r} has ended")

    def _await_start(self) -> None:
        folder, deadline = self.record.folder, time.monotonic() + STARTING_SECONDS
        if not self.record.processes:
            self.api.get("/healthz")
        urls = self.record.url.split(",") if self.record.processes else []
        while not ((folder / registry.CONTROL_SOCKET).exists() and all(map(_answers, urls))):
            if (folder / registry.FAILED).exists() or time.monotonic() > deadline:
                logs = [*self.record.controller_logs, folder / registry.LOG]
                said = "".join(log.read_text(errors="replace") for log in logs if log.exists())
                raise UnavailableError(
                    f"the lab did not start; `ryushift doctor` may say why\n{said[-3000:]}".strip()
                )
            time.sleep(0.02)

    def _ask(self, request: protocol.Request, kind: type[T]) -> Reply[T]:
        try:
            with socket.socket(socket.AF_UNIX) as line:
                with registry.socket_path(self.record.folder, registry.CONTROL_SOCKET) as path:
                    line.connect(path)
                peer = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
                line.sendall(_encoded(request))
                line.shutdown(socket.SHUT_WR)
                reply, descriptors, *_ = socket.recv_fds(line, 1, 1)
                with line.makefile("rb") as stream:
                    reply += stream.read()
            failure, value = msgspec.json.decode(reply, type=tuple[Failure | None, msgspec.Raw])
        except PermissionError:
            raise self._not_ours() from None
        except (OSError, msgspec.DecodeError) as error:
            raise UnavailableError(f"lab {self.record.name!r} does not answer") from error
        if failure:
            raise failure.error()
        return Reply(
            msgspec.json.decode(value, type=kind), struct.unpack("iII", peer)[0], descriptors
        )

    def _not_ours(self) -> UnavailableError:
        return UnavailableError(f"lab {self.record.name!r} belongs to another user; use sudo")


def _answers(url: str) -> bool:
    try:
        with closing(Client(url)) as api:
            return bool(api.get("/healthz"))
    except RyushiftError:
        return False


def _encoded(request: protocol.Request) -> bytes:
    try:
        return msgspec.json.encode(request)
    except UnicodeEncodeError:
        raise InvalidError("an endpoint's name must be UTF-8 text") from None
