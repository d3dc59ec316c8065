"""Nova's conventions: its paths, microversions, bodies, pages and errors."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, urlencode

import msgspec
from msgspec import Meta, Struct, json
from webob import Request, Response

from ryu_apps.api.replies import JSON, RefusedError, respond
from ryu_apps.api.routes import Query
from ryu_apps.compute.resources.flavors import WITH_ID
from ryu_apps.compute.resources.servers import BY_NOVA
from ryu_apps.control.revision_log import Edit, Revision
from ryu_apps.errors import InvalidError, NotFoundError, RyushiftError
from ryu_apps.resources.fields import shown
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Metadata, R, Resource

S = TypeVar("S", bound=Struct)
Json = dict[str, Any]

COMPUTE, IMAGE, NETWORK = "/compute/v2.1", "/image/v2", "/network/v2.0"
VOLUME, IDENTITY = "/volume/v3", "/identity/v3"
PROJECT = "ryushift"
OLDEST, NEWEST = 1, 61
"""Microversions, without their `2.`"""

_ROOTS = {path.split("/")[1] for path in (COMPUTE, IMAGE, NETWORK, VOLUME, IDENTITY)}
_FAULTS = {
    400: "badRequest",
    401: "unauthorized",
    403: "forbidden",
    404: "itemNotFound",
    405: "badMethod",
    409: "conflictingRequest",
    413: "overLimit",
    503: "serviceUnavailable",
}


class Body(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A piece of a request. A field that we do not know is refused, never dropped."""


class Page(Query, frozen=True, rename=str):
    limit: Annotated[int, Meta(ge=0)] = 0
    marker: str = ""


def is_ours(path: str) -> bool:
    return path[1:].partition("/")[0] in _ROOTS


def version(request: Request) -> int:
    if (text := _asked_version(request)).lower() == "latest":
        return NEWEST
    if not (found := re.fullmatch(r"([0-9]{1,4})\.([0-9]{1,4})", text)):
        raise InvalidError(f"the microversion {shown(text)} is not of the form 2.N")
    if found[1] != "2" or not OLDEST <= int(found[2]) <= NEWEST:
        raise RefusedError(
            406, f"Version {text} is not supported. Minimum is 2.{OLDEST}, maximum 2.{NEWEST}."
        )
    return int(found[2])


def _asked_version(request: Request) -> str:
    """The header may name several services, and may be repeated. Compute's last entry counts."""
    for entry in reversed(request.headers.get("OpenStack-API-Version", "").split(",")):
        service, *words = entry.split() or [""]
        if service.lower() == "compute":
            return " ".join(words)
    older: str = request.headers.get("X-OpenStack-Nova-API-Version", f"2.{OLDEST}")
    return older.rpartition(",")[2].strip()


def version_headers(request: Request) -> list[tuple[str, str]]:
    """For the reply, if it is the compute API's."""
    if not request.path_info.startswith(f"{COMPUTE}/"):
        return []
    served = f"2.{version(request)}"
    return [
        ("OpenStack-API-Version", f"compute {served}"),
        ("X-OpenStack-Nova-API-Version", served),
        ("Vary", "OpenStack-API-Version, X-OpenStack-Nova-API-Version"),
    ]


def needs_version(request: Request, least: int, what: str) -> None:
    if version(request) < least:
        raise InvalidError(f"{what} needs microversion 2.{least}")


def unwrap(value: object, kind: type[S], name: str) -> S:
    """Nova takes numbers and truths in quotes too, and its clients send them so."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        if unknown := re.match("Object contains unknown field `(.*?)`", str(error)):
            raise unsupported(f"the field {shown(unknown[1])} in {name}") from None
        raise InvalidError(f"Invalid input for {name}: {error}") from None


def unsupported(what: str) -> InvalidError:
    return InvalidError(f"ryushift does not support {what}")


def unknown_call(method: str, path: str) -> RyushiftError:
    error = unsupported(f"{method} {path}")
    # Clients take a write's 404 to mean that there was nothing left to do.
    return NotFoundError(str(error)) if method == "GET" else error


def reply(value: object, status: int = 200) -> Response:
    return respond(b"" if value is None else json.encode(value) + b"\n", JSON, status)


def fault(error: RyushiftError) -> Response:
    status = 400 if isinstance(error, InvalidError) else error.status
    body = {"code": status, "message": str(error).removeprefix("request: ")}
    response = reply({_FAULTS.get(status, "computeFault"): body}, status)
    if isinstance(error, RefusedError):
        response.headers.update(error.headers.items())
    return response


def links(request: Request, collection: str, known_as: str) -> list[Json]:
    roots = {"self": COMPUTE, "bookmark": "/compute"}
    return [
        {"rel": rel, "href": f"{request.host_url}{root}/{collection}/{quote(known_as)}"}
        for rel, root in roots.items()
    ]


def page(query: Page, found: Iterable[R], identify: Callable[[R], str]) -> list[R]:
    listed = list(found)
    if query.marker:
        ids = list(map(identify, listed))
        if query.marker not in ids:
            raise InvalidError(f"marker {shown(query.marker)} not found")
        listed = listed[ids.index(query.marker) + 1 :]
    return listed[: query.limit or None]


def next_query(request: Request, query: Page, ids: Sequence[str]) -> str:
    """The query string of the next page. As in Nova, every full page has one, even the last."""
    if not ids or len(ids) != query.limit:
        return ""
    kept = [(name, value) for name, value in request.GET.items() if name != "marker"]
    return urlencode([*kept, ("marker", ids[-1])])


def page_links(request: Request, query: Page, collection: str, ids: Sequence[str]) -> Json:
    """The `COLLECTION_links` member of a list that was cut at its limit."""
    if not (following := next_query(request, query, ids)):
        return {}
    return {f"{collection}_links": [{"rel": "next", "href": f"{request.path_url}?{following}"}]}


def not_found(kind: type[Resource], known_as: str) -> NotFoundError:
    return NotFoundError(f"{kind.__name__} {shown(known_as)} could not be found.")


def with_id(view: View, kind: type[R], known_as: str) -> R:
    found: R | None = view.first(WITH_ID(kind, known_as))
    if not found:
        raise not_found(kind, known_as)
    return found


def made_here(name: str) -> Metadata:
    return Metadata(name=name, annotations={BY_NOVA: "true"})


def identity(wanted: str, is_taken: Callable[[str], object]) -> tuple[Metadata, Json]:
    """A free host name, and the `Identity`. Nova's own names are any text, and may repeat."""
    known_as = str(uuid.uuid4())
    name = "-".join(re.findall("[a-z0-9]+", wanted.lower()))[:54].rstrip("-")
    if not name or is_taken(name):
        name = f"{name}-{known_as[:8]}".lstrip("-")
    return made_here(name), {"id": known_as, "display_name": "" if name == wanted else wanted}


def added(revision: Revision, kind: type[R]) -> list[R]:
    return [new for _, old, new in revision.changes if not old and isinstance(new, kind)]


def deletion(kind: type[Resource], known_as: str) -> Edit:
    return lambda draft: admit.delete(draft, with_id(draft, kind, known_as).key)
