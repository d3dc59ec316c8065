"""Who may call: the token, nodes' certificates, and the checks that keep other sites' pages out."""

from __future__ import annotations

import os
from hmac import compare_digest
from urllib.parse import urlsplit

from webob import Request

from ryu_apps.api.replies import RefusedError
from ryu_apps.openflow.listeners import NODE
from ryu_apps.tls import is_loopback

READS = ("GET", "HEAD")


class Access:
    def __init__(self, token: str, listen_host: str) -> None:
        self._token = os.fsencode(token.strip())
        self._local = listen_host.startswith("/") or is_loopback(listen_host)

    def check(
        self, request: Request, *, agent_of: str = "", nova: bool = False, is_question: bool = False
    ) -> None:
        """Raises RefusedError unless the request may go ahead.

        A call that is for the `agent_of` a node needs the token or that node's certificate, even
        on loopback. Any node may make other reads. `nova` takes the token in Nova's header too.
        A call that `is_question` counts as a read, whatever its method.
        """
        scheme, _, offered = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if nova and "HTTP_X_AUTH_TOKEN" in request.environ:
            scheme, offered = "bearer", request.environ["HTTP_X_AUTH_TOKEN"]
        offered = offered.encode("latin-1").strip()
        if offered and scheme.lower() == "bearer" and compare_digest(offered, self._token):
            return
        node = request.environ.get(NODE, "")
        if node and agent_of not in ("", node):
            raise RefusedError(403, f"the certificate names {node!r}, which is not {agent_of!r}")
        is_open = (request.method in READS or is_question) and not agent_of
        if not (node and agent_of) and not (is_open and (node or self._local)):
            header = "X-Auth-Token:" if nova else "Authorization: Bearer"
            raise RefusedError(
                401,
                f"{'the token is wrong' if offered else 'this call needs a token'}: send"
                f' "{header} TOKEN", where TOKEN is the controller\'s RYUSHIFT_TOKEN'
                ' or else the file "token" in its RYUSHIFT_HOME',
                {"WWW-Authenticate": 'Bearer realm="ryushift"'},
            )
        # A page whose DNS name is rebound to 127.0.0.1 gives itself away by its Host.
        host = request.environ.get("HTTP_HOST", "localhost")
        if not node and not _names_loopback(host):
            raise RefusedError(403, f'the Host "{host}" is not this machine, so a token is needed')
        origin = request.environ.get("HTTP_ORIGIN")
        if origin not in (None, f"{request.scheme}://{host}"):
            raise RefusedError(403, f'the Origin "{origin}" is foreign, so a token is needed')


def _names_loopback(authority: str) -> bool:
    try:
        return "@" not in authority and is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False
