"""Applying manifests, and reading and deleting resources."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import Annotated, Any

from msgspec import Meta
from webob import Request, Response

from ryu_apps.api.inputs import MAX_APPLY_BYTES, decode, read_bytes
from ryu_apps.api.replies import JSON, Items, paced
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.api.writes import WRITTEN, WriteQuery, write
from ryu_apps.client import FILES
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import InvalidError
from ryu_apps.kinds import KINDS, manifest
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE
from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key, R, Resource, every

routes = Routes()


class ApplyQuery(WriteQuery, frozen=True):
    prune: Annotated[bool, Meta(description="Delete what the manifests leave out.")] = False
    skip_unsupported: Annotated[
        bool, Meta(description="Pass over kinds of network policy that are not implemented.")
    ] = False
    namespace: Annotated[
        str, Meta(description="For manifests that name none. `prune` then keeps to it.")
    ] = ""


class File(Document, frozen=True):
    name: str
    data: bytes
    optional: bool = False
    """Pass it over if it is no manifest, as for a file that was found in a folder."""


class Files(Document, frozen=True):
    """Several files as one change. Errors give the name of the file at fault."""

    files: list[File]


class InNamespace(Query, frozen=True):
    namespace: Annotated[str, Meta(description="Only those in this namespace.")] = ""


@routes.post(
    "/v1/apply",
    accepts={"application/yaml": str, JSON: dict[str, Any], FILES: Files},
    produces=WRITTEN,
)
def apply(plane: ControlPlane, query: ApplyQuery, request: Request) -> Response:
    """Create or update resources, all or nothing.

    The body is YAML or JSON, whatever its Content-Type says, unless that names the form for
    several files.
    """
    body, several = read_bytes(request, MAX_APPLY_BYTES), request.content_type == FILES

    def edit(draft: Draft) -> None:
        files = decode(body, Files).files if several else [File("request", body)]
        if all(not file.data or file.data.isspace() for file in files):
            raise InvalidError("there is nothing to apply: the input is empty")
        manifests = read(
            [Source(file.name, file.data, file.optional) for file in files],
            skip_unsupported=query.skip_unsupported,
            namespace=query.namespace or DEFAULT_NAMESPACE,
        )
        admit.apply(draft, manifests, prune=query.prune, namespace=query.namespace)

    return write(plane, query, edit)


def by_name(resources: Iterable[R]) -> list[R]:
    """Two stable sorts by text are quicker than one by pairs."""
    named = sorted(resources, key=attrgetter("metadata.name"))
    named.sort(key=attrgetter("metadata.namespace"))
    return named


def _shown(plane: ControlPlane, resource: Resource, troubled: set[str]) -> dict[str, Any]:
    """A resource as a manifest, with `status.errors` while it is closed on some node."""
    shown = manifest(resource)
    if troubled and str(resource.key) in troubled:
        status = shown.setdefault("status", {})
        status["errors"] = plane.troubles(resource.key)
        if "enforced" in status:
            status["enforced"] = False
    return shown


def _declare(kind: type[Resource]) -> None:
    implied = "default" if kind.namespaced else ""

    def list_all(plane: ControlPlane, query: InNamespace) -> Items[dict[str, Any]]:
        """List the resources of this kind, by namespace and name."""
        found = by_name(plane.cluster.find(every(kind, query.namespace)))
        troubled = plane.troubled()
        return Items(paced(_shown(plane, one, troubled) for one in found))

    def get(plane: ControlPlane, name: str, namespace: str = implied) -> dict[str, Any]:
        """Read one resource, with everything that was allocated to it."""
        return _shown(plane, plane.cluster.require(kind, name, namespace), plane.troubled())

    def delete(
        plane: ControlPlane, query: WriteQuery, name: str, namespace: str = implied
    ) -> Response:
        """Delete one resource. One that is still in use is a conflict."""
        key = Key(kind.__name__, namespace, name)
        return write(plane, query, lambda draft: admit.delete(draft, key))

    plural = f"/v1/{kind.plural}"
    routes.get(plural, produces={JSON: Items[kind]})(list_all)  # type: ignore[valid-type]
    for path in ["{namespace}/{name}"] * kind.namespaced + ["{name}"]:
        routes.get(f"{plural}/{path}", produces={JSON: kind})(get)
        routes.delete(f"{plural}/{path}", produces=WRITTEN)(delete)


for _kind in KINDS.values():
    _declare(_kind)
