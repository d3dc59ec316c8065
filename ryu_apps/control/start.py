"""Bringing the controller up: open the store, and take in the start-up files."""

from __future__ import annotations

import logging
import os
import signal
import socket
from pathlib import Path

from eventlet import tpool
from eventlet.hubs import trampoline
from eventlet.patcher import original

from ryu_apps.control import conductor, egress
from ryu_apps.control.follower import Followers
from ryu_apps.control.ledger import Ledger
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.signal import spawn
from ryu_apps.control.team import Team
from ryu_apps.home import make_folder
from ryu_apps.memory import raise_file_limit, tune_collector
from ryu_apps.model import admission, manifests
from ryu_apps.store.sqlite import SqliteStore

log = logging.getLogger(__name__)


def start_plane(home: Path, rest_port: int) -> ControlPlane:
    tune_collector()
    raise_file_limit()
    # Writes take turns anyway, and each further thread would hold on to a heap of its own.
    tpool.set_num_threads(2)
    name = os.environ.get("RYUSHIFT_NAME") or f"{socket.gethostname()}:{rest_port}"
    url = os.environ.get("RYUSHIFT_STORE")
    plane = ControlPlane(_joined(url, name) if url else _alone(home, name), home)
    paths = [path for path in os.environ.get("RYUSHIFT_TOPOLOGY", "").split(os.pathsep) if path]
    skip = os.environ.get("RYUSHIFT_SKIP_UNSUPPORTED") == "1"
    files = manifests.read(manifests.sources(paths), skip_unsupported=skip)
    # With no files, what earlier ones gave must stay; an empty store only gets its defaults.
    take_in = admission.start_up if paths else admission.apply
    for notice in plane.ledger.write(lambda draft: take_in(draft, files)).notices:
        log.warning("%s", notice)
    egress.start(plane)
    conductor.start(plane)
    spawn("holds", plane.holds.watch)
    _close_on_signals(plane.ledger)
    log.info("revision %d, kept in %s", plane.ledger.revision, url or home)
    return plane


def _close_on_signals(ledger: Ledger) -> None:
    """Close the store when told to stop. The handler may interrupt anything, so does little."""
    reader, writer = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: original("os").write(writer, b"."))

    def close() -> None:
        trampoline(reader, read=True)
        ledger.close()
        log.info("stopped at revision %d", ledger.revision)
        os._exit(0)

    spawn("shutdown", close)


def _alone(home: Path, name: str) -> Team:
    return Team(Followers(Ledger(SqliteStore(make_folder(home) / "store.sqlite"))), name)


def _joined(url: str, name: str) -> Team:
    # Imported here, so that a controller on its own starts no slower for them.
    from ryu_apps.control.shared.team import SharedTeam
    from ryu_apps.store.gateway import Gateway

    return SharedTeam(Gateway(url), name)
