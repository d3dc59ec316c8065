"""Images and networks, to read. The id of each is its name."""

from __future__ import annotations

from msgspec import field
from webob import Request

from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import IMAGE, NETWORK, PROJECT, Json, Page, not_found, page
from ryu_apps.compute.resources.flavors import Image, images
from ryu_apps.control.plane import ControlPlane
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.resource import Resource, every

routes = Routes()


class Named(Page, frozen=True):
    name: str = ""
    id: str = ""
    """One, or `in:` and several."""

    def matches(self, resource: Resource) -> bool:
        ids = self.id.removeprefix("in:").split(",")
        return self.name in ("", resource.name) and (not self.id or resource.name in ids)


class ImageQuery(Named, frozen=True):
    os_hidden: bool = False


class NetworkQuery(Named, frozen=True):
    external: bool | None = field(name="router:external", default=None)
    fields: tuple[str, ...] = ()


@routes.get(f"{IMAGE}/images")
def list_images(plane: ControlPlane, query: ImageQuery, request: Request) -> Json:
    found = (
        () if query.os_hidden else by_name(filter(query.matches, images(plane.cluster).values()))
    )
    listed = page(query, found, lambda one: one.name)
    # Glance names the next page in a member of its own, by a path below the service's root.
    following = calls.next_query(request, query, [one.name for one in listed])
    links = {"next": f"/v2/images?{following}"} if following else {}
    return {"images": [_image(one) for one in listed], **links}


@routes.get(f"{IMAGE}/images/{{name}}")
def get_image(plane: ControlPlane, name: str) -> Json:
    if not (image := images(plane.cluster).get(name)):
        raise not_found(Image, name)
    return _image(image)


@routes.get(f"{NETWORK}/networks")
def list_networks(plane: ControlPlane, query: NetworkQuery, request: Request) -> Json:
    found = by_name(
        switch
        for switch in plane.cluster.find(every(LogicalSwitch))
        if query.matches(switch) and query.external in (None, switch.spec.external)
    )
    listed = page(query, found, lambda one: one.name)
    links = calls.page_links(request, query, "networks", [one.name for one in listed])
    return {"networks": [_network(one) for one in listed], **links}


@routes.get(f"{NETWORK}/networks/{{name}}")
def get_network(plane: ControlPlane, name: str) -> Json:
    return {"network": _network(plane.cluster.require(LogicalSwitch, name))}


def _image(image: Image) -> Json:
    return {
        "id": image.name,
        "name": image.name,
        "status": "active",
        "visibility": "public",
        "min_ram": image.spec.min_ram,
        "min_disk": image.spec.min_disk,
        "hypervisor_type": image.spec.driver,
        "tags": [],
    }


def _network(switch: LogicalSwitch) -> Json:
    return {
        "id": switch.name,
        "name": switch.name,
        "status": "ACTIVE",
        "admin_state_up": True,
        "project_id": PROJECT,
        "subnets": [subnet for subnet in (switch.spec.subnet, switch.spec.subnet6) if subnet],
        "router:external": switch.spec.external,
        "provider:network_type": "geneve",
        "provider:segmentation_id": switch.status.key,
        "tags": [],
    }
