"""Real controllers on a real etcd, and real bridges that are connected to them all."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from ryu_apps.api.client import Client
from ryu_apps.state.store.local_etcd import LocalEtcd
from tests.support.controller import Controller
from tests.support.waiting import eventually

TOKEN = "the-same-for-all"


def local_etcd(folder, *arguments, **options) -> LocalEtcd:
    """Skips where there is no etcd, except in CI."""
    if not shutil.which("etcd"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("etcd is not installed")
    return LocalEtcd(folder, *arguments, **options)


@contextmanager
def controllers(stores, env=None):
    """One for each URL, named c0, c1 and so on."""
    with ExitStack() as started:
        team = [
            Controller(
                env={"RYUSHIFT_STORE": store, "RYUSHIFT_NAME": f"c{at}", "RYUSHIFT_TOKEN": TOKEN}
                | (env or {})
            )
            for at, store in enumerate(stores)
        ]
        for controller in team:
            started.push(controller)
        with ThreadPoolExecutor() as pool:
            list(pool.map(Controller.start, team))
        yield team


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def any_of(team) -> Client:
    return Client(",".join(controller.url for controller in team), TOKEN)


def masters(api):
    """Who programs each `NODE/BRIDGE`; None until it has confirmed something."""
    return {
        "{node}/{bridge}".format(**one): one["revision"] and one["controller"]
        for one in api.get("/v1/switches")["items"]
    }


def shared_out(api, names):
    """Wait until these controllers, and no others, have even shares of all the switches."""

    def is_even():
        holders = list(masters(api).values())
        loads = [holders.count(name) for name in names]
        return sum(loads) == len(holders) and max(loads) - min(loads) <= 1

    eventually(is_even, timeout=30)


class Wire:
    """A loopback port that leads to another, until it is cut: then it swallows all in silence."""

    def __init__(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        self._far = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.carries = lambda data, outward: True
        self._ends = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self.carries = lambda data, outward: False

    def mend(self):
        self.carries = lambda data, outward: True
        self._hang_up()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._ends.append(self._listener)
        self._hang_up()

    def _hang_up(self):
        ends, self._ends = self._ends, []
        for end in ends:
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            try:
                near = self._listener.accept()[0]
            except OSError:
                return
            try:
                far = socket.create_connection(self._far)
            except OSError:
                near.close()
                continue
            self._ends += near, far
            for ends in (near, far, True), (far, near, False):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._pour, args=ends, daemon=True).start()

    def _pour(self, source, sink, outward):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if self.carries(data, outward):
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
