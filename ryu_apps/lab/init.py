"""The program that runs inside a lab's namespaces. When it ends, the kernel ends all the rest."""

from __future__ import annotations

import logging
import os
import select
import socket
import sys
import threading
from functools import partial
from pathlib import Path

import msgspec

from ryu_apps import settings
from ryu_apps.api.client import Client
from ryu_apps.lab import dhcp, registry
from ryu_apps.lab.control_socket import ControlSocket
from ryu_apps.lab.hosts import NO_RESOLVER, NODE_FOLDERS, RESOLV_CONF, SHARED
from ryu_apps.lab.layout import Layout
from ryu_apps.lab.protocol import OVS_ENVIRONMENT
from ryu_apps.lab.reconciler import LabReconciler
from ryu_apps.lab.reports import keep_reporting
from ryu_apps.memory import raise_file_limit
from ryu_apps.node import kernel
from ryu_apps.supervisor import start_thread

_REFRESH_SECONDS = 600


def _furnish(folder: str) -> None:
    """A fresh /run, to hide the host's OVS and name services, with the lab's folder in it."""
    os.chdir(folder)
    kernel.mount("tmpfs", "/run")
    SHARED.mkdir()
    kernel.bind(".", str(SHARED))
    NODE_FOLDERS.mkdir()
    Path(NODE_FOLDERS.name).mkdir()
    kernel.bind(NODE_FOLDERS.name, str(NODE_FOLDERS))
    os.chdir("/")
    _cover("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}\n")
    _cover(RESOLV_CONF, NO_RESOLVER)
    dhcp.install_script()


def _cover(path: str, text: str) -> None:
    target = Path(path).resolve()
    # Under systemd the file is a link into /run, where nothing is left of it.
    own = target if target.is_relative_to("/run") else Path("/run", target.name)
    own.parent.mkdir(parents=True, exist_ok=True)
    own.write_text(text)
    if own != target and target.exists():
        kernel.bind(str(own), path)


def main(folder: str, directory: str, commands: str) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    raise_file_limit()
    os.umask(0o022)
    _furnish(folder)
    os.environ.update(OVS_ENVIRONMENT)
    if kernel.last_group() == 0:
        os.environ.pop("SUDO_UID", None)  # root here is only its user, who has nothing to drop

    token = os.environ.pop(settings.TOKEN.name)
    urls = [f"unix:{path}" for path in registry.relays(SHARED, registry.API_SOCKET)]
    layout = msgspec.json.decode((SHARED / registry.LAYOUT).read_bytes(), type=Layout)
    api = Client(",".join(urls), token, timeout=10)
    reconciler = LabReconciler(api, directory, layout, runs_commands=commands == "run")
    control_socket = ControlSocket(str(SHARED / registry.CONTROL_SOCKET), reconciler)
    start_thread("lab", reconciler.follow)
    start_thread("control socket", control_socket.serve_forever)
    for url in urls:  # each controller has a page of its own
        reporting = partial(keep_reporting, Client(url, token, timeout=10), reconciler.report)
        start_thread("underlay reports", reporting, url)
    while not select.select([sys.stdin], [], [], _REFRESH_SECONDS)[0]:
        threading.Thread(target=reconciler.refresh_tunnels, daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
