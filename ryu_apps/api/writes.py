"""What every write has in common: `?dry-run`, `?wait`, and the reply."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice, starmap
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict
from webob import Response

from ryu_apps.api.replies import JSON, document, paced, problem
from ryu_apps.api.routes import Document, Query
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.revision_log import Edit, Revision
from ryu_apps.errors import ConflictError, SwitchError, UnavailableError, UnconfirmedError
from ryu_apps.kinds import KINDS
from ryu_apps.state.cluster import Change

MAX_TIMEOUT = 600
_MOST_TROUBLES = 10

ChangeType = Literal["ADDED", "MODIFIED", "DELETED"]


class WriteQuery(Query, frozen=True):
    dry_run: Annotated[bool, Meta(description="Say what would change, and change nothing.")] = False
    wait: Annotated[
        bool, Meta(description="Return once every connected switch and agent has confirmed it.")
    ] = False
    timeout: Annotated[
        float, Meta(ge=0, le=MAX_TIMEOUT, description="Seconds to wait before giving up with 504.")
    ] = 10


class Changed(Document, frozen=True, omit_defaults=True):
    type: ChangeType
    kind: str
    name: str
    namespace: str = ""


class Pending(Document, frozen=True, omit_defaults=True):
    """A switch that lacks the change or, with `port`, a port that is not plugged in.

    A node's agent has "netfilter" for its `bridge`.
    """

    node: str
    bridge: str
    port: str = ""


class Written(Document, frozen=True):
    """The outcome of a write. A dry run, or one that changes nothing, makes no new revision."""

    revision: int
    changed: Sequence[Changed]
    notices: Sequence[str]
    pending: Sequence[Pending]


WRITTEN = {JSON: Written}


def change_type(change: Change) -> ChangeType:
    return "DELETED" if change.new is None else "ADDED" if change.old is None else "MODIFIED"


def refuse_if_followed(plane: ControlPlane) -> None:
    if plane.kubernetes:
        owner = f"Kubernetes at {plane.kubernetes.server.url} owns this controller's cluster"
        raise ConflictError(f"{owner}; change it with kubectl")


def write(plane: ControlPlane, query: WriteQuery, edit: Edit) -> Response:
    refuse_if_followed(plane)
    return _reply(plane, query, plane.revisions.write(edit, dry_run=query.dry_run))


def write_vnids(plane: ControlPlane, query: WriteQuery, edit: Edit) -> Response:
    """A write that changes only VNIDs, and so can be passed on to Kubernetes."""
    if not plane.kubernetes:
        return write(plane, query, edit)
    return _reply(plane, query, plane.kubernetes.write_vnids(edit, dry_run=query.dry_run))


def _reply(plane: ControlPlane, query: WriteQuery, revision: Revision) -> Response:
    first = revision.number if revision.changes and not query.dry_run else None
    waited = query.wait and not query.dry_run

    def outcome() -> Written:
        own = [change for change in revision.changes if change.key.kind in KINDS]
        changed = (
            Changed(change_type(one), one.key.kind, one.key.name, one.key.namespace) for one in own
        )
        places = plane.pending(revision, first=first, waited=waited)
        notices = [*revision.notices, *_troubles(plane, own)]
        return Written(revision.number, paced(changed), notices, paced(starmap(Pending, places)))

    try:
        for later in plane.confirm(revision, query.timeout) if waited else ():
            revision = later
    except UnavailableError as error:
        late = f"revision {revision.number} is committed, but not the one that completes it"
        return problem(UnconfirmedError(f"{late}: {error}"), **asdict(outcome()))
    except (SwitchError, UnconfirmedError) as error:
        return problem(error, **asdict(outcome()))
    return document(outcome())


def _troubles(plane: ControlPlane, changes: Sequence[Change]) -> list[str]:
    """Why some of a write's resources are closed. One that changes nothing hears of any refusal."""
    if not changes:
        return sorted({status.error for status in plane.membership.troubles()})[:_MOST_TROUBLES]
    troubled = plane.troubled()
    keys = (change.key for change in changes if str(change.key) in troubled) if troubled else ()
    return list(
        dict.fromkeys(why for key in islice(keys, _MOST_TROUBLES) for why in plane.troubles(key))
    )
