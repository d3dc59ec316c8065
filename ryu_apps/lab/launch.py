"""Starts a lab."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from ryu_apps import settings
from ryu_apps.api.client import Client
from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.home import home, known_token
from ryu_apps.lab import machine, protocol, registry, user_apps
from ryu_apps.lab.handle import STARTING_SECONDS, Lab, Reply
from ryu_apps.lab.layout import Layout
from ryu_apps.lab.link_settings import settings_of
from ryu_apps.lab.registry import Order
from ryu_apps.processes import await_end

T = TypeVar("T")


class Remote(NamedTuple):
    """A controller that is already running. Commas separate the addresses of several."""

    openflow: str
    """`tcp:HOST:PORT`"""
    url: str
    token: str | None

    @staticmethod
    def at(openflow: str) -> Remote:
        """Its API is at `RYUSHIFT_URL`, or else on the usual port of the same host."""
        addresses = [_address(target) for target in openflow.split(",")]
        _check_count(len(addresses))
        usual = dict.fromkeys(f"http://{host}:8080" for host, _ in addresses)
        url = settings.URL.text or ",".join(usual)
        if not all(re.fullmatch(r"https?://[^/\s]+/?", one) for one in url.split(",")):
            raise InvalidError(f'RYUSHIFT_URL "{url}" is not of the form http://HOST:PORT')
        for host, port in addresses:
            try:
                socket.create_connection((host.strip("[]"), port), 5).close()
            except (OSError, UnicodeError) as error:
                failure = error
            else:
                return Remote(openflow, url, known_token(home()))
        raise UnavailableError(f"no controller answers at {openflow}: {failure}")

    def export(self) -> list[Any]:
        """The manifests of its cluster."""
        with closing(Client(self.url, self.token)) as api:
            return list(api.get("/v1/export")["items"])


def _address(target: str) -> tuple[str, int]:
    address = re.fullmatch(r"tcp:([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", target, re.ASCII)
    if not address or not 0 < int(address[2]) < 65536:
        raise InvalidError(f'the controller "{target}" is not of the form tcp:HOST:PORT')
    return address[1], int(address[2])


def _check_count(controllers: int) -> None:
    if not 1 <= controllers <= registry.MAX_CONTROLLERS:
        raise InvalidError(f"a lab has 1 to {registry.MAX_CONTROLLERS} controllers")


def _is_topo(given: object) -> bool:
    """Whoever has made a Topo has imported its module."""
    return (module := sys.modules.get("mininet.topo")) is not None and isinstance(
        given, module.Topo
    )


class NewLab(Lab):
    """A lab that carries traffic when this returns, and ends with this program unless `detach`ed.

    `manifests` is whatever `Client.apply` takes. With no `controller` the lab starts its own,
    on free ports, or on 6653 and 8080 if `usual_ports` and they are free. Several `controllers`
    share an etcd, which it starts too. Without `allow_commands`, no command in a manifest is run,
    and a host that has one gets the built-in servers.

    `apps` are Ryu apps, as files or modules, for the lab's own controllers to run beside ours.
    One that fails leaves the cluster running, and its traceback goes to standard error.

    `underlay` is a Mininet `Topo`, or what `--underlay` takes; a Topo may also stand in place of
    the manifests. Its switches work by themselves until an app takes them over, or with
    `bare_switches` only by apps. `link`, such as "tc,bw=10", is for every link of the underlay.
    """

    def __init__(
        self,
        manifests: Any = None,
        name: str | None = None,
        *,
        controller: Remote | None = None,
        controllers: int = 1,
        apps: user_apps.App | Iterable[user_apps.App] = (),
        underlay: Any = None,
        bare_switches: bool = False,
        link: str | Mapping[str, Any] = "",
        usual_ports: bool = False,
        allow_commands: bool = True,
        **query: Any,
    ) -> None:
        name = f"lab-{os.urandom(3).hex()}" if name is None else name
        registry.lab_folder(name)  # refuses a bad name
        _check_count(controllers)
        order = Order(
            name,
            str(Path.cwd()),
            usual_ports=usual_ports,
            controllers=controllers,
            allow_commands=allow_commands,
            apps=user_apps.resolved(apps),
        )
        if controller and order.apps:
            raise InvalidError(
                "a lab cannot add an app to a controller that is already running; "
                "name the app where you start it: ryushift controller APP.py"
            )
        if controller:
            order = order._replace(**controller._replace(token=controller.token or "")._asdict())
        self.notices: list[str] = []
        if underlay is None and _is_topo(manifests):
            manifests, underlay = None, manifests
        layout = Layout(settings_of("link", link))
        if underlay is not None:
            from ryu_apps.lab import topologies  # Mininet and the model are slow to import

            layout = topologies.lay_out(underlay, layout.link, self.notices, bare=bare_switches)
            layout = replace(layout, controlled=bool(controller or order.apps))
            running = controller.export() if controller else []
            manifests = topologies.with_nodes(layout, manifests, running, query)
        if bare_switches and not layout.controlled:
            raise InvalidError("bare switches need an underlay, and an app to program it")
        order = order._replace(layout=msgspec.json.encode(layout).decode())
        machine.require()
        self._supervisor = subprocess.Popen(
            [sys.executable, "-m", "ryu_apps.lab.supervisor"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd="/",
            env={**os.environ, "RYUSHIFT_HOME": str(home())},
            start_new_session=True,
        )
        try:
            super().__init__(self._start(order), order.token)
            self._await_start()
            if manifests:
                self.notices += self.api.apply(manifests, **query)["notices"]
            self.sync()
            self._await_servers()
        except BaseException:
            self.down()
            raise

    def detach(self) -> None:
        """Leave the lab running after this program ends."""
        assert self._supervisor.stdin
        self._supervisor.stdin.write("stay\n")
        self._supervisor.stdin.flush()

    def down(self) -> None:
        if self._supervisor.returncode is None:
            if hasattr(self, "record"):
                self.show_app_errors()
            self._supervisor.terminate()
            await_end(self._supervisor)

    def __enter__(self) -> NewLab:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def _start(self, order: Order) -> registry.Record:
        assert self._supervisor.stdin
        assert self._supervisor.stdout
        print(json.dumps(order), file=self._supervisor.stdin, flush=True)
        if refusal := self._supervisor.stdout.readline().strip():
            raise UnavailableError(f"{refusal}\n{self._supervisor.stdout.read()}".strip())
        if not (record := registry.running(order.name)):
            raise UnavailableError(f"lab {order.name!r} ended as it began")
        return record

    def _await_servers(self) -> None:
        """Those that the manifests declare. One that takes long is left to finish by itself."""
        deadline = time.monotonic() + STARTING_SECONDS
        while time.monotonic() < deadline and any(
            server.get("status", {}).get("step") not in ("active", "stopped", "error")
            for server in self.api.get("/v1/servers")["items"]
        ):
            time.sleep(0.02)

    def _ask(self, request: protocol.Request, kind: type[T]) -> Reply[T]:
        try:
            return super()._ask(request, kind)
        finally:
            self.show_app_errors()
