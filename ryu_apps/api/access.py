"""Who may call: the token, and the checks that keep other sites' pages out of a loopback API."""

from __future__ import annotations

import os
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from webob import Request

from ryu_apps.api.replies import RefusedError

READS = ("GET", "HEAD")


class Access:
    def __init__(self, token: str, listen_host: str) -> None:
        self._token = os.fsencode(token.strip())
        self._local = listen_host.startswith("/") or _is_loopback(listen_host)

    def check(self, request: Request, *, secret: bool = False, nova: bool = False) -> None:
        """Raises RefusedError unless the request may go ahead.

        A `secret` read needs the token even on loopback. `nova` takes it in Nova's header too.
        """
        scheme, _, offered = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")
        if nova and "HTTP_X_AUTH_TOKEN" in request.environ:
            scheme, offered = "bearer", request.environ["HTTP_X_AUTH_TOKEN"]
        offered = offered.encode("latin-1").strip()
        if offered and scheme.lower() == "bearer" and compare_digest(offered, self._token):
            return
        if request.method not in READS or not self._local or secret:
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
        if not _names_loopback(host):
            raise RefusedError(403, f'the Host "{host}" is not this machine, so a token is needed')
        origin = request.environ.get("HTTP_ORIGIN")
        if origin not in (None, f"http://{host}"):
            raise RefusedError(403, f'the Origin "{origin}" is foreign, so a token is needed')


def _is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ip_address(host).is_loopback
    except ValueError:
        return False


def _names_loopback(authority: str) -> bool:
    try:
        return "@" not in authority and _is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False
