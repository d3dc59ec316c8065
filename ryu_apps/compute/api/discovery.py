"""The documents by which clients find each service. They ask for them with no token."""

from __future__ import annotations

from webob import Request

from ryu_apps.api.routes import Routes
from ryu_apps.compute.api.calls import (
    COMPUTE,
    IDENTITY,
    IMAGE,
    NETWORK,
    NEWEST,
    OLDEST,
    VOLUME,
    Json,
)

routes = Routes()

_VERSIONS: dict[str, Json] = {
    COMPUTE: {"id": "v2.1", "min_version": f"2.{OLDEST}", "version": f"2.{NEWEST}"},
    IMAGE: {"id": "v2.0"},
    NETWORK: {"id": "v2.0"},
    VOLUME: {"id": "v3.0", "min_version": "3.0", "version": "3.0"},
    IDENTITY: {"id": "v3.0"},
}


def _declare(path: str, facts: Json) -> None:
    def described(request: Request) -> Json:
        link = {"rel": "self", "href": f"{request.host_url}{path}/"}
        return facts | {"status": "CURRENT", "links": [link]}

    @routes.get(path)
    def one(request: Request) -> Json:
        return {"version": described(request)}

    @routes.get(path.rpartition("/")[0])
    def every(request: Request) -> Json:
        return {"versions": [described(request)]}


for _path, _facts in _VERSIONS.items():
    _declare(_path, _facts)
