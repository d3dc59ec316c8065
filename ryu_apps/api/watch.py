"""`/v1/watch`: streams changes as they happen."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from msgspec import Meta
from webob import Request, Response

from ryu_apps.api.monitoring import WATCHERS
from ryu_apps.api.replies import JSON_LINES, json_line, paced, stream
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.api.writes import ChangeType, change_type
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.kinds import KINDS, manifest
from ryu_apps.state.cluster import Change, Cluster
from ryu_apps.state.resource import every

routes = Routes()

HEARTBEAT_SECONDS = 2.0
HEARTBEAT = b" "
"""Only writing shows that a client has gone, and JSON lets a space come before the next line."""


class WatchQuery(Query, frozen=True):
    since: Annotated[
        int | None, Meta(description="The last revision that the client has seen.")
    ] = None


class Event(Document, frozen=True):
    type: ChangeType
    object: dict[str, Any]


class Update(Document, frozen=True, kw_only=True, omit_defaults=True):
    """One revision. With `reset` it is the whole cluster, and replaces all that came before."""

    revision: int
    reset: bool = False
    changes: Sequence[Event]


@routes.get("/v1/watch", produces={JSON_LINES: Update})
def watch(plane: ControlPlane, query: WatchQuery, request: Request) -> Response:
    """Follow the cluster, one line of JSON for each revision.

    With no `since`, or one that is no longer remembered, the first line is a reset.
    """
    return stream(request, _counted(_lines(plane, query.since)))


def _counted(lines: Iterator[bytes]) -> Iterator[bytes]:
    with WATCHERS.track_inprogress():
        yield from lines


def _lines(plane: ControlPlane, seen: int | None) -> Iterator[bytes]:
    revisions, was_in_touch = plane.revisions, plane.membership.in_touch
    if seen == revisions.revision:
        yield HEARTBEAT  # the headers leave with the first chunk
    while True:
        missed = None if seen is None else revisions.since(seen)
        seen = revisions.revision
        if missed is None:
            yield from _reset(seen, revisions.cluster)
        for revision in missed or ():
            yield from _line(revision.number, _events(revision.changes))
        while not _advances(revisions, seen):
            if was_in_touch and not plane.membership.in_touch:
                return  # so that the client looks for a controller that has news
            was_in_touch = plane.membership.in_touch
            yield HEARTBEAT


def _advances(revisions: RevisionLog, seen: int) -> bool:
    return revisions.advanced.wait_for(lambda: revisions.revision != seen, HEARTBEAT_SECONDS)


def _events(changes: Iterable[Change]) -> Iterator[Event]:
    for change in changes:
        if change.key.kind in KINDS and (resource := change.new or change.old):
            yield Event(change_type(change), manifest(resource))


def _reset(revision: int, cluster: Cluster) -> Iterable[bytes]:
    everything = [one for kind in KINDS.values() for one in cluster.find(every(kind))]
    return _line(revision, (Event("ADDED", manifest(one)) for one in everything), reset=True)


def _line(revision: int, events: Iterable[Event], *, reset: bool = False) -> Iterable[bytes]:
    return json_line(Update(revision=revision, reset=reset, changes=paced(events)))
