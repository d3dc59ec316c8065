"""The calls of the agents that run servers. `compute/protocol.py` has what they carry."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator, Sequence
from functools import partial

import eventlet
from msgspec import json
from webob import Request, Response

from ryu_apps.api.replies import JSON_LINES, stream
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.api.watch import HEARTBEAT, HEARTBEAT_SECONDS
from ryu_apps.compute import steps
from ryu_apps.compute.admission.compute_nodes import MAX_GIB, check_cells
from ryu_apps.compute.orders import orders
from ryu_apps.compute.protocol import JOIN_PATH, ORDERS_PATH, REPORT_PATH, Orders, Report, Session
from ryu_apps.compute.resources.compute_nodes import ORDERS_FOR, Machine
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import Signal
from ryu_apps.errors import ConflictError, InvalidError, RyushiftError
from ryu_apps.resources import fields
from ryu_apps.state.cluster import Change, Delta
from ryu_apps.supervisor import supervise

log = logging.getLogger(__name__)

routes = Routes()

GRACE_SECONDS = 1.0
"""For an agent whose connection has broken to join again, here or elsewhere."""


class InSession(Query, frozen=True):
    session: str


class Heard(Document, frozen=True):
    revision: int


@routes.post(JOIN_PATH)
def join(plane: ControlPlane, body: Machine, node: str) -> Session:
    """For a node's agent: offer its machine to servers. This ends any earlier session."""
    try:
        fields.expect(check_cells("cells", body.cells), "cells", "a CPU", [])
        fields.within("disk", body.disk, 0, MAX_GIB)
    except fields.FieldError as error:
        raise InvalidError(f"the body: {error}") from None
    session = uuid.uuid4().hex
    plane.revisions.write(lambda draft: steps.join(draft, node, body, session))
    return Session(session)


@routes.get(ORDERS_PATH, produces={JSON_LINES: Orders})
def follow(plane: ControlPlane, query: InSession, request: Request, node: str) -> Response:
    """For a node's agent: follow what it is to run. The node is up for as long as it does.

    Orders hold servers' user data, so this read always needs the token or a certificate.
    """
    if not steps.in_session(plane.cluster, node, query.session):
        raise ConflictError(f"that session of node {node} is over; join again")
    return stream(request, _lines(plane.revisions, node, query.session))


@routes.post(REPORT_PATH)
def report(plane: ControlPlane, body: Report, node: str) -> Heard:
    """For a node's agent: say what has become of a guest or a volume."""
    if body.event == "failed":
        log.warning("%s could not build server %r: %r", node, body.id, body.text)
    return Heard(plane.revisions.write(lambda draft: steps.hear(draft, node, body)).number)


def _lines(revisions: RevisionLog, name: str, session: str) -> Iterator[bytes]:
    changed, stale, sent = Signal(), True, None

    def notice(_: Sequence[Change], delta: Delta) -> None:
        nonlocal stale
        if ORDERS_FOR(name) in delta:
            stale = True
            changed.notify()

    def is_stale() -> bool:
        return stale

    revisions.listeners.append(notice)
    try:
        while node := steps.in_session(revisions.cluster, name, session):
            stale, current = False, orders(revisions.cluster, node)
            if current != sent:
                sent = current
                yield json.encode(current) + b"\n"
            while not changed.wait_for(is_stale, HEARTBEAT_SECONDS):
                yield HEARTBEAT
    finally:
        revisions.listeners.remove(notice)
        leave = partial(_leave, revisions, name, session)
        eventlet.spawn_after(GRACE_SECONDS, supervise, "compute session", leave, name)


def _leave(revisions: RevisionLog, name: str, session: str) -> None:
    while steps.in_session(revisions.cluster, name, session):
        try:
            revisions.write(lambda draft: steps.leave(draft, name, session))
            log.warning("%s takes no servers: its agent has gone", name)
        except RyushiftError as error:
            log.error("cannot record that the agent of %s has gone: %s", name, error)
            eventlet.sleep(GRACE_SECONDS)
