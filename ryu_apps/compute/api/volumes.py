"""Volumes, as Cinder shows them: enough to make, find and delete those that servers use."""

from __future__ import annotations

from msgspec import field
from webob import Request, Response

from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import VOLUME, Body, Json, Page, reply
from ryu_apps.compute.resources.servers import USING, Volume, VolumeSpec
from ryu_apps.compute.steps import submit
from ryu_apps.control.plane import ControlPlane
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import every

routes = Routes()

VOLUMES = f"{VOLUME}/volumes"


class VolumeQuery(Page, frozen=True):
    name: str = ""
    all_tenants: str = ""


class DeleteQuery(Page, frozen=True):
    cascade: bool = False
    """It concerns snapshots, of which there are none."""


class NewVolume(Body, frozen=True):
    size: int
    name: str = ""
    image: str = field(name="imageRef", default="")


class Create(Body, frozen=True):
    volume: Json


def new_volume(view: View, name: str, size: int, image: str) -> Volume:
    metadata, known = calls.identity(name, lambda name: view.get(Volume, name))
    return Volume(metadata=metadata, spec=VolumeSpec(size=size, image=image, **known))


@routes.get(VOLUMES)
@routes.get(f"{VOLUMES}/detail")
def list_volumes(plane: ControlPlane, query: VolumeQuery, request: Request) -> Json:
    volumes = plane.cluster.find(every(Volume))
    found = by_name(volume for volume in volumes if query.name in ("", volume.display_name))
    listed = calls.page(query, found, lambda volume: volume.id)
    links = calls.page_links(request, query, "volumes", [volume.id for volume in listed])
    return {"volumes": [_shown(plane.cluster, volume) for volume in listed], **links}


@routes.get(f"{VOLUMES}/{{id}}")
def get(plane: ControlPlane, id: str) -> Json:
    return {"volume": _shown(plane.cluster, calls.with_id(plane.cluster, Volume, id))}


@routes.post(VOLUMES)
def create(plane: ControlPlane, body: Create) -> Response:
    # Clients send every field of Cinder's, most of them empty.
    new = calls.unwrap({k: v for k, v in body.volume.items() if v}, NewVolume, "volume")

    def edit(draft: Draft) -> None:
        submit(draft, new_volume(draft, new.name, new.size, new.image))

    [volume] = calls.added(plane.revisions.write(edit), Volume)
    return reply({"volume": _shown(plane.cluster, volume)}, 202)


@routes.delete(f"{VOLUMES}/{{id}}")
def delete(plane: ControlPlane, query: DeleteQuery, id: str) -> Response:
    plane.revisions.write(calls.deletion(Volume, id))
    return reply(None, 202)


def _shown(view: View, volume: Volume) -> Json:
    users = [
        {"server_id": server.id, "volume_id": volume.id, "device": None}
        for server in view.find(USING("Volume", volume.name))
    ]
    return {
        "id": volume.id,
        "name": volume.display_name,
        "size": volume.spec.size,
        "status": "deleting" if volume.status.deleting else "in-use" if users else "available",
        "bootable": "true" if volume.status.image else "false",
        "attachments": users,
        "os-vol-host-attr:host": volume.status.node or None,
        "volume_type": None,
        "metadata": {},
    }
