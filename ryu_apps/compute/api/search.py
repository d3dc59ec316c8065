"""The filters of a list of servers."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import eventlet
import re2  # type: ignore[import-untyped]

from ryu_apps.compute.api import views
from ryu_apps.compute.api.calls import Page, page
from ryu_apps.compute.resources.servers import Server, ports_of
from ryu_apps.errors import InvalidError
from ryu_apps.resources.fields import shown
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import every

MAX_PATTERN = 1000
MAX_PROGRAM = 4000
"""RE2 never backtracks: its time is at most the text's length times this many instructions."""
_SERVERS_BETWEEN_PAUSES = 50

_OPTIONS = re2.Options()
_OPTIONS.log_errors, _OPTIONS.never_capture, _OPTIONS.max_mem = False, True, 1 << 19


class ServerQuery(Page, frozen=True):
    name: str = ""
    ip: str = ""
    status: str = ""
    host: str = ""
    image: str = ""
    flavor: str = ""
    key_name: str = ""
    deleted: bool = False
    all_tenants: bool = False


def search(view: View, query: ServerQuery) -> list[Server]:
    """Newest first."""
    servers = sorted(view.find(every(Server)), key=lambda s: (s.status.created, s.name))
    found = _matching(view, query, [] if query.deleted else servers[::-1])
    return page(query, found, lambda server: server.id)


def current(view: View, servers: list[Server]) -> Iterator[Server]:
    """Each as it is when its turn comes, since the cluster may change during a pause."""
    return filter(None, (view.get(Server, server.name) for server in servers))


def _matching(view: View, query: ServerQuery, servers: list[Server]) -> Iterator[Server]:
    # A client finds a server by passing its name, unquoted, as the pattern.
    plain = any(server.display_name == query.name for server in servers)
    name, address = _pattern("name", query.name, plain=plain), _pattern("ip", query.ip)
    for number, server in enumerate(current(view, servers), 1):
        facts = (
            (query.status.upper(), views.state(server).status),
            (query.host, server.status.node),
            (query.image, server.spec.image),
            (query.flavor, server.status.flavor.id),
            (query.key_name, server.spec.key_name),
        )
        if (
            all(wanted in ("", fact) for wanted, fact in facts)
            and (query.name in ("", server.display_name) or name(server.display_name))
            and (not query.ip or any(address(port.spec.ip) for port in ports_of(view, server)))
        ):
            yield server
        if not number % _SERVERS_BETWEEN_PAUSES:
            eventlet.sleep()


def _pattern(parameter: str, text: str, *, plain: bool = False) -> Callable[[str], object]:
    """With `plain`, text that is no regular expression stands for itself."""
    try:
        pattern = re2.compile(text, _OPTIONS) if len(text) <= MAX_PATTERN else None
        if pattern and pattern.programsize <= MAX_PROGRAM:
            return lambda subject: pattern.search(subject)
    except re2.error:
        pass
    if plain:
        return text.__eq__
    raise InvalidError(
        f"{parameter}: {shown(text)} is not a regular expression of RE2's, or is too large a one"
    )
