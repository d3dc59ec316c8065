"""Holds each request until this controller knows all that any other has acknowledged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ryu_apps.api.access import READS
from ryu_apps.api.replies import RefusedError, problem
from ryu_apps.client import STALE
from ryu_apps.control.plane import ControlPlane
from ryu_apps.openflow.listeners import Application

_REFUSAL = (
    "this controller cannot reach a quorum of etcd, so nothing was changed; traffic and reads go "
    "on, and writes will once etcd is back"
)


def kept_fresh(application: Application, plane: ControlPlane) -> Application:
    """While etcd cannot vouch for it, a controller marks its reads and refuses all else.

    One that has lost Kubernetes' API server marks its reads too, and goes on serving agents.
    """
    mark = "kubernetes" if plane.kubernetes else "true"

    def answer(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        method = environ["REQUEST_METHOD"]
        # Clients ask OPTIONS only to see that we are alive.
        if method == "OPTIONS" or plane.membership.catch_up():
            return application(environ, start_response)
        if method not in READS:
            refusal = problem(RefusedError(503, _REFUSAL, {STALE: mark}))
            return (application if plane.kubernetes else refusal)(environ, start_response)

        def marked(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
            return start_response(status, [*headers, (STALE, mark)], *rest)

        return application(environ, marked)

    return answer
