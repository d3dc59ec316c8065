"""Brings the controller up: open the store and take in the start-up files, or follow Kubernetes."""

from __future__ import annotations

import logging
import os
import signal
import socket
from pathlib import Path

from eventlet import tpool
from eventlet.hubs import trampoline
from eventlet.patcher import original

from ryu_apps import settings
from ryu_apps.compute import conductor
from ryu_apps.control import egress
from ryu_apps.control.membership import Membership
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.reconciler import Reconcilers
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import spawn
from ryu_apps.errors import InvalidError
from ryu_apps.home import make_folder
from ryu_apps.memory import raise_file_limit, tune_collector
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests import reader
from ryu_apps.sources.manifests.checkout import sources
from ryu_apps.state.store.sqlite import SqliteStore

log = logging.getLogger(__name__)


def follows_kubernetes() -> bool:
    return bool(settings.KUBECONFIG.text or settings.CONTEXT.text or settings.IN_CLUSTER.is_on)


def start_plane(home: Path, rest_host: str, rest_port: int) -> ControlPlane:
    tune_collector()
    raise_file_limit()
    # Writes take turns anyway, and each further thread would hold on to a heap of its own.
    tpool.set_num_threads(2)
    name = settings.NAME.text or f"{socket.gethostname()}:{rest_port}"
    if follows_kubernetes():
        plane = _following_kubernetes(home, name, rest_host, rest_port)
    else:
        plane = _with_store(home, name)
    egress.start(plane)
    conductor.start(plane)
    spawn("holds", plane.holds.watch)
    return plane


def _following_kubernetes(home: Path, name: str, host: str, port: int) -> ControlPlane:
    # Imported here, as they are an extra. The server says so if it is missing.
    from ryu_apps.sources.kubernetes.server import ApiServer

    # isort: split
    from ryu_apps.control.kubernetes.membership import KubernetesMembership

    if settings.TOPOLOGY.text or settings.STORE.text:
        raise InvalidError("a controller that follows Kubernetes takes no files and no --store")
    if not settings.IN_CLUSTER.is_on:
        server = ApiServer.from_kubeconfig(settings.KUBECONFIG.text, settings.CONTEXT.text)
    elif settings.KUBECONFIG.text or settings.CONTEXT.text:
        raise InvalidError("--in-cluster goes with neither --kubeconfig nor --context")
    else:
        server = ApiServer.in_cluster()
    membership = KubernetesMembership(server, name, host, port)
    plane = ControlPlane(membership, home)
    plane.kubernetes = membership
    _close_on_signals(membership)
    membership.start(plane.dns_names, home)
    return plane


def _with_store(home: Path, name: str) -> ControlPlane:
    url = settings.STORE.text
    plane = ControlPlane(_joined(url, name) if url else _alone(home, name), home)
    paths = [path for path in settings.TOPOLOGY.text.split(os.pathsep) if path]
    skip = settings.SKIP_UNSUPPORTED.is_on
    manifests = reader.read(sources(paths), skip_unsupported=skip)
    # With no files, what earlier ones gave must stay; an empty store only gets its defaults.
    take_in = admit.start_up if paths else admit.apply
    for notice in plane.revisions.write(lambda draft: take_in(draft, manifests)).notices:
        log.warning("%s", notice)
    _close_on_signals(plane.membership)
    log.info("revision %d, kept in %s", plane.revisions.revision, url or home)
    return plane


def _close_on_signals(membership: Membership) -> None:
    """Close the store when told to stop. The handler may interrupt anything, so does little."""
    reader, writer = os.pipe()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: original("os").write(writer, b"."))

    def close() -> None:
        trampoline(reader, read=True)
        membership.close()
        log.info("stopped at revision %d", membership.reconcilers.revisions.revision)
        os._exit(0)

    spawn("shutdown", close)


def _alone(home: Path, name: str) -> Membership:
    return Membership(
        Reconcilers(RevisionLog(SqliteStore(make_folder(home) / "store.sqlite"))), name
    )


def _joined(url: str, name: str) -> Membership:
    # Imported here, so that a controller on its own starts no slower for them.
    from ryu_apps.control.ha.membership import EtcdMembership
    from ryu_apps.state.store.gateway import Gateway

    return EtcdMembership(Gateway(url), name)
