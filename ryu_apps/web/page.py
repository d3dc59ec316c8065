"""The web page's own files. They tell nothing of the cluster, so they need no token."""

from __future__ import annotations

from pathlib import Path

from webob import Response

from ryu_apps.api.replies import respond
from ryu_apps.api.routes import Routes
from ryu_apps.errors import NotFoundError

routes = Routes()

_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILES = {
    path.name: path
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in _MEDIA_TYPES
}
# With no Trusted Types policy allowed, the browser refuses to read any string as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)


@routes.get("/", produces={"text/html": str})
def page() -> Response:
    """The web page."""
    return page_file("index.html")


@routes.get("/page/{name}", produces=dict.fromkeys(_MEDIA_TYPES.values(), str))
def page_file(name: str) -> Response:
    """One of the web page's scripts, style sheets and pictures."""
    if not (path := _FILES.get(name)):
        raise NotFoundError(f'the web page has no file "{name}"')
    response = respond(path.read_bytes(), f"{_MEDIA_TYPES[path.suffix]}; charset=utf-8")
    response.headers["Content-Security-Policy"] = _POLICY
    return response
