"""What every write has in common: `?dry-run`, `?wait`, and the reply."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import asdict
from webob import Response

from ryu_apps.api.replies import JSON, document, paced, problem
from ryu_apps.api.routes import Document, Query
from ryu_apps.control.ledger import Edit
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import SwitchError, UnavailableError, UnconfirmedError
from ryu_apps.model.cluster import Change
from ryu_apps.model.kinds import KINDS

MAX_TIMEOUT = 600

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
    """A disconnected switch or, with `port`, a port that is not plugged in."""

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


def write(plane: ControlPlane, query: WriteQuery, edit: Edit) -> Response:
    revision = plane.ledger.write(edit, dry_run=query.dry_run)

    def outcome() -> Written:
        changed = (
            Changed(change_type(change), change.key.kind, change.key.name, change.key.namespace)
            for change in revision.changes
            if change.key.kind in KINDS
        )
        pending = (Pending(*place) for place in plane.pending(revision.changes))
        return Written(revision.number, paced(changed), revision.notices, paced(pending))

    if query.wait and not query.dry_run:
        deadline = time.monotonic() + query.timeout
        try:
            revision = plane.dns_names.complete(revision, query.timeout / 2)
            plane.team.wait(revision.number, max(deadline - time.monotonic(), 0))
        except UnavailableError as error:
            late = f"revision {revision.number} is committed, but not its DNS names' addresses"
            return problem(UnconfirmedError(f"{late}: {error}"), **asdict(outcome()))
        except (SwitchError, UnconfirmedError) as error:
            return problem(error, **asdict(outcome()))
    return document(outcome())
