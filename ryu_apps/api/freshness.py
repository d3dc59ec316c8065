"""Holds each request until this controller knows all that any other has acknowledged."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ryu_apps.api.access import READS
from ryu_apps.api.replies import RefusedError, problem
from ryu_apps.client.failover import STALE
from ryu_apps.openflow.listeners import Application

_REFUSAL = (
    "this controller cannot reach a quorum of etcd, so nothing was changed; traffic and reads go "
    "on, and writes will once etcd is back"
)


def kept_fresh(application: Application, catch_up: Callable[[], bool]) -> Application:
    """While etcd cannot vouch for it, a controller marks its reads and refuses all else."""

    def answer(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        # Clients ask OPTIONS only to see that we are alive.
        if environ["REQUEST_METHOD"] == "OPTIONS" or catch_up():
            return application(environ, start_response)
        if environ["REQUEST_METHOD"] not in READS:
            return problem(RefusedError(503, _REFUSAL, {STALE: "true"}))(environ, start_response)

        def marked(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            return start_response(status, [*headers, (STALE, "true")], *rest)

        return application(environ, marked)

    return answer
