"""Clients that leave, stay silent or never read neither end the controller nor fill its memory."""

import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from ryu_apps.api.client import Client
from ryu_apps.memory import raise_file_limit
from tests.support.controller import RYU_MANAGER, Controller
from tests.support.manifests import namespace, pod, text
from tests.support.waiting import eventually


def open_files(controller):
    return len(list(Path(f"/proc/{controller.process.pid}/fd").iterdir()))


def megabytes(controller):
    pages = Path(f"/proc/{controller.process.pid}/statm").read_text().split()[1]
    return int(pages) / 256


def test_the_soft_limit_on_files_is_raised():
    with Controller(command=("prlimit", "--nofile=256:4096", *RYU_MANAGER)) as controller:
        limits = Path(f"/proc/{controller.process.pid}/limits").read_text()
        assert limits.partition("Max open files")[2].split()[:2] == ["4096", "4096"]


def test_closed_watches_leave_no_file_open():
    with Controller() as controller:
        before = open_files(controller)
        for _ in range(100):
            watch = Client(controller.url).watch()
            next(watch)
            watch.close()
        controller.api.apply(text(namespace("red")))
        eventually(lambda: open_files(controller) <= before + 2)


@pytest.mark.parametrize("port", ["api_port", "openflow_port"])
def test_running_out_of_files_is_survived(port):
    raise_file_limit()
    with Controller(command=("prlimit", "--nofile=128:128", *RYU_MANAGER)) as controller:
        with ExitStack() as idle:
            for _ in range(200):
                idle.enter_context(
                    socket.create_connection(("127.0.0.1", getattr(controller, port)))
                )
            eventually(lambda: open_files(controller) >= 64)
        assert Client(controller.url, timeout=30).get("/healthz")
        with socket.create_connection(("127.0.0.1", controller.openflow_port), 30) as switch:
            assert switch.recv(8)[:2] == b"\4\0"  # a hello


def test_silent_connections_are_closed():
    with Controller() as controller, ExitStack() as opened:
        ports = controller.api_port, controller.openflow_port
        silent = [
            opened.enter_context(socket.create_connection(("127.0.0.1", p), 90)) for p in ports
        ]
        for connection in silent:
            with suppress(ConnectionResetError):
                while connection.recv(100):
                    pass
        assert controller.api.get("/healthz")


@pytest.mark.parametrize("path", ["/v1/watch", "/v1/pods", "/v1/export"])
def test_replies_that_are_never_read_hold_little_memory(path):
    padding = {f"label-{number}": "x" * 60 for number in range(10)}
    with Controller() as controller, ExitStack() as opened:
        controller.api.apply(text(*(pod(f"red/p{n}", "", padding) for n in range(10_000))))
        before = megabytes(controller)
        for _ in range(30):
            reader = opened.enter_context(
                socket.create_connection(("127.0.0.1", controller.api_port))
            )
            reader.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            reader.recv(1)
        assert len(controller.api.get("/v1/pods")["items"]) == 10_000
        assert megabytes(controller) < before + 100  # each whole reply has over 10
