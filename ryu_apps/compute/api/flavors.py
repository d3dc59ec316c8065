"""Flavors and their extra specs."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any

from msgspec import field
from msgspec.structs import replace
from webob import Request, Response

from ryu_apps.api.replies import RefusedError
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import COMPUTE, Body, Json, Page, reply
from ryu_apps.compute.resources.flavors import TINY_FLAVOR, Flavor, FlavorSpec, flavors
from ryu_apps.compute.steps import submit
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import ConflictError, NotFoundError
from ryu_apps.resources.fields import shown
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft, View

routes = Routes()

FLAVORS = f"{COMPUTE}/flavors"
SPECS = f"{FLAVORS}/{{id}}/os-extra_specs"


class FlavorQuery(Page, frozen=True):
    is_public: str = "true"
    min_ram: int = field(name="minRam", default=0)
    min_disk: int = field(name="minDisk", default=0)


class NewFlavor(Body, frozen=True):
    name: str
    ram: int
    vcpus: int
    disk: int
    id: str | int | None = None
    swap: int = 0
    ephemeral: int = field(name="OS-FLV-EXT-DATA:ephemeral", default=0)
    public: bool = field(name="os-flavor-access:is_public", default=True)
    rxtx_factor: float = 1.0
    description: str | None = None


class Create(Body, frozen=True):
    flavor: Any


class ExtraSpecs(Body, frozen=True):
    extra_specs: dict[str, str | int | float]


def flavor_with_id(view: View, known_as: str) -> Flavor:
    if known_as == TINY_FLAVOR.id and flavors(view).get(TINY_FLAVOR.name) is TINY_FLAVOR:
        return TINY_FLAVOR
    return calls.with_id(view, Flavor, known_as)


@routes.get(FLAVORS)
def list_flavors(plane: ControlPlane, query: FlavorQuery, request: Request) -> Json:
    return _listed(plane.cluster, query, request, _brief)


@routes.get(f"{FLAVORS}/detail")
def list_details(plane: ControlPlane, query: FlavorQuery, request: Request) -> Json:
    return _listed(plane.cluster, query, request, _detail)


@routes.get(f"{FLAVORS}/{{id}}")
def get(plane: ControlPlane, request: Request, id: str) -> Json:
    return {"flavor": _detail(request, flavor_with_id(plane.cluster, id))}


@routes.post(FLAVORS)
def create(plane: ControlPlane, request: Request, body: Create) -> Json:
    new = calls.unwrap(body.flavor, NewFlavor, "flavor")
    if not new.public:
        raise calls.unsupported("private flavors: there is only one project")
    spec = FlavorSpec(
        id=str(uuid.uuid4() if new.id in (None, "") else new.id),
        description=new.description or "",
        **{size: getattr(new, size) for size in ("vcpus", "ram", "disk", "ephemeral", "swap")},
    )
    flavor = Flavor(metadata=calls.made_here(new.name), spec=spec)

    def edit(draft: Draft) -> None:
        for other in flavors(draft).values():
            if other.name == flavor.name or other.id == flavor.id:
                raise ConflictError(f"{other.key}, with the id {other.id}, already exists.")
        submit(draft, flavor)

    plane.revisions.write(edit)
    return {"flavor": _detail(request, flavor)}


@routes.delete(f"{FLAVORS}/{{id}}")
def delete(plane: ControlPlane, id: str) -> Response:
    def edit(draft: Draft) -> None:
        if (flavor := flavor_with_id(draft, id)) is TINY_FLAVOR:
            raise RefusedError(403, f"{flavor.key} is built in, and cannot be deleted")
        admit.delete(draft, flavor.key)

    plane.revisions.write(edit)
    return reply(None, 202)


@routes.get(SPECS)
def get_specs(plane: ControlPlane, id: str) -> Json:
    return {"extra_specs": flavor_with_id(plane.cluster, id).spec.extra_specs}


@routes.get(f"{SPECS}/{{key}}")
def get_spec(plane: ControlPlane, id: str, key: str) -> Json:
    return {key: _having(flavor_with_id(plane.cluster, id).spec.extra_specs, key)[key]}


@routes.post(SPECS)
def set_specs(plane: ControlPlane, body: ExtraSpecs, id: str) -> Json:
    given = {key: str(value) for key, value in body.extra_specs.items()}
    _change_specs(plane, id, lambda specs: specs | given)
    return {"extra_specs": given}


@routes.delete(f"{SPECS}/{{key}}")
def unset_spec(plane: ControlPlane, id: str, key: str) -> Response:
    _change_specs(plane, id, lambda old: {k: v for k, v in _having(old, key).items() if k != key})
    return reply(None)


def _having(specs: dict[str, str], key: str) -> dict[str, str]:
    if key not in specs:
        raise NotFoundError(f"the flavor has no extra spec {shown(key)}")
    return specs


def _change_specs(
    plane: ControlPlane, known_as: str, change: Callable[[dict[str, str]], dict[str, str]]
) -> None:
    def edit(draft: Draft) -> None:
        flavor = flavor_with_id(draft, known_as)
        metadata = calls.made_here(flavor.name) if flavor is TINY_FLAVOR else flavor.metadata
        spec = replace(flavor.spec, extra_specs=change(flavor.spec.extra_specs))
        submit(draft, Flavor(metadata=metadata, spec=spec))

    plane.revisions.write(edit)


def _listed(
    view: View, query: FlavorQuery, request: Request, show: Callable[[Request, Flavor], Json]
) -> Json:
    found = (
        flavor
        for flavor in sorted(flavors(view).values(), key=lambda flavor: flavor.id)
        if flavor.spec.ram >= query.min_ram and flavor.spec.disk >= query.min_disk
    )
    private = query.is_public.lower() in ("false", "0", "no")
    listed = calls.page(query, () if private else found, lambda flavor: flavor.id)
    links = calls.page_links(request, query, "flavors", [flavor.id for flavor in listed])
    return {"flavors": [show(request, flavor) for flavor in listed], **links}


def _brief(request: Request, flavor: Flavor) -> Json:
    brief = {
        "id": flavor.id,
        "name": flavor.name,
        "links": calls.links(request, "flavors", flavor.id),
    }
    described = {"description": flavor.spec.description or None}
    return brief | (described if calls.version(request) >= 55 else {})


def _detail(request: Request, flavor: Flavor) -> Json:
    spec = flavor.spec
    detail = _brief(request, flavor) | {
        "vcpus": spec.vcpus,
        "ram": spec.ram,
        "disk": spec.disk,
        "swap": spec.swap or "",
        "rxtx_factor": 1.0,
        "OS-FLV-EXT-DATA:ephemeral": spec.ephemeral,
        "OS-FLV-DISABLED:disabled": False,
        "os-flavor-access:is_public": True,
    }
    return detail | ({"extra_specs": spec.extra_specs} if calls.version(request) >= 61 else {})
