"""The calls that answer a question about pasted text. They change nothing."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import eventlet
from eventlet.semaphore import Semaphore
from msgspec import Meta, field
from msgspec.structs import asdict
from webob import Request, Response

from ryu_apps.analysis.lint.checks import Result, lint
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import changes
from ryu_apps.analysis.reach.report import Connection
from ryu_apps.api.inputs import read_bytes
from ryu_apps.api.replies import JSON, RefusedError, respond
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.control.revision_log import off_the_hub
from ryu_apps.errors import InvalidError
from ryu_apps.processes import finish
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.sources.simulator.idle import woken
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Resource

routes = Routes()

MAX_MANIFEST_BYTES = 1 << 20
MAX_DUMP_BYTES = 8 << 20
ANSWER_SECONDS = 60
TURN_SECONDS = 30

_turns = Semaphore()
_Word = Annotated[str, Meta(max_length=2048, pattern=r"^[^\x00]*$")]


class TryQuery(Query, frozen=True, kw_only=True):
    """As for `/v1/reach`."""

    protocol: str | None = None
    port: tuple[int, ...] = ()
    source: tuple[str, ...] = field(name="from", default=())
    to: tuple[str, ...] = ()


class Effect(Document, frozen=True):
    """An item that is `allowed` would open, and any other would close. Its ends are `groups`."""

    items: list[Connection]
    groups: dict[str, list[str]]
    findings: list[dict[str, Any]]
    notices: list[str]


class ExplainQuery(Query, frozen=True, kw_only=True):
    """The options of `ryushift explain`."""

    bridge: _Word = ""
    packet: _Word = ""
    source: _Word = field(name="from", default="")
    to: _Word = ""
    protocol: _Word = ""
    port: _Word = ""
    vnid: _Word = ""


@routes.question("/v1/try", accepts={"application/yaml": str})
def try_change(plane: ControlPlane, query: TryQuery, request: Request) -> Effect:
    """Say what applying manifests would open and close, and what `check` finds in them.

    The body is at most 1 MiB, and the answer may take 60 s. Nothing is written.
    """
    question = Question(
        query.protocol, query.port, query.source, query.to, from_files=plane.only_observes
    )
    body = read_bytes(request, MAX_MANIFEST_BYTES)
    if not body.strip():
        raise InvalidError("there is nothing to try: the input is empty")
    with _turn():
        # In a thread, on copies, so that the switches are served meanwhile.
        resources = list(plane.cluster.resources.values())
        before, after, findings, notices = off_the_hub(_rehearsed, resources, body)
        with _in_time('narrow the question with "from" and "to"'):
            report = changes(before, after, question, eventlet.sleep)
    notices = list(dict.fromkeys([*notices, *plane.caveats(), *report.notices]))
    return Effect(report.items, report.groups, [one._asdict() for one in findings], notices)


@routes.question("/v1/explain", accepts={"text/plain": str}, produces={JSON: dict[str, Any]})
def explain(query: ExplainQuery, request: Request) -> Response:
    """Explain a dump of flows, or trace a packet through it, as `ryushift explain -o json` does.

    The body is at most 8 MiB, and the answer may take 60 s. Nothing is written.
    """
    dump = read_bytes(request, MAX_DUMP_BYTES)
    given = {"from" if name == "source" else name: text for name, text in asdict(query).items()}
    options = [f"--{name}={text}" for name, text in given.items() if text]
    # In a process of its own, since reading a large dump would keep the switches waiting.
    command = [sys.executable, "-m", "ryu_apps.cli", "explain", "-", "--output=json", *options]
    with _turn(), _in_time("paste fewer tables"):
        done = finish(command, input=dump, capture_output=True)
    if not done.stdout:
        complaint = done.stderr.decode(errors="replace").strip()
        cause = complaint.rpartition("rror: ")[2].replace("standard input", "the dump")
        raise InvalidError(cause)
    return respond(done.stdout, JSON)


def _rehearsed(
    resources: list[Resource], body: bytes
) -> tuple[Cluster, Cluster, list[Result], list[str]]:
    """The cluster before and after, the lint's findings, and notices."""
    manifests = woken(read([Source("pasted", body)]))
    before = Cluster(resources)
    after = before.copy()
    admit.apply(draft := Draft(before), manifests)
    after.apply(draft.changes())
    # The checks see the whole cluster, and report only on what has a place in the text.
    whole = manifests._replace(resources={**after.resources, **manifests.resources})
    findings, unchecked = lint(after, whole)
    return before, after, findings, [*draft.notices, *unchecked]


def _in_time(advice: str) -> eventlet.Timeout:
    overrun = InvalidError(f"there is no answer within {ANSWER_SECONDS} s; {advice}")
    return eventlet.Timeout(ANSWER_SECONDS, overrun)


@contextmanager
def _turn() -> Iterator[None]:
    """One text is read at a time."""
    if not _turns.acquire(timeout=TURN_SECONDS):
        raise RefusedError(429, "other pasted texts are still being read; ask again later")
    try:
        yield
    finally:
        _turns.release()
