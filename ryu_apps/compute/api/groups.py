"""Server groups: servers that are to share a node, or are not to."""

from __future__ import annotations

from typing import Annotated, Any

from msgspec import Meta
from webob import Request, Response

from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Routes
from ryu_apps.compute.api import calls
from ryu_apps.compute.api.calls import COMPUTE, PROJECT, Body, Json, Page, reply
from ryu_apps.compute.resources.servers import USING, Policy, ServerGroup, ServerGroupSpec
from ryu_apps.compute.steps import submit
from ryu_apps.control.plane import ControlPlane
from ryu_apps.state.cluster import Draft, View
from ryu_apps.state.resource import every

routes = Routes()

GROUPS = f"{COMPUTE}/os-server-groups"


class GroupQuery(Page, frozen=True):
    all_projects: bool = False


class NewGroup(Body, frozen=True):
    name: Annotated[str, Meta(min_length=1)]
    policies: tuple[Policy]


class Create(Body, frozen=True):
    server_group: Any


@routes.get(GROUPS)
def list_groups(plane: ControlPlane, query: GroupQuery) -> Json:
    found = calls.page(query, by_name(plane.cluster.find(every(ServerGroup))), lambda one: one.id)
    return {"server_groups": [_shown(plane.cluster, group) for group in found]}


@routes.get(f"{GROUPS}/{{id}}")
def get(plane: ControlPlane, id: str) -> Json:
    return {"server_group": _shown(plane.cluster, calls.with_id(plane.cluster, ServerGroup, id))}


@routes.post(GROUPS)
def create(plane: ControlPlane, request: Request, body: Create) -> Json:
    new = calls.unwrap(body.server_group, NewGroup, "server_group")
    if (policy := new.policies[0]).startswith("soft-"):
        calls.needs_version(request, 15, policy)

    def edit(draft: Draft) -> None:
        metadata, known = calls.identity(new.name, lambda name: draft.get(ServerGroup, name))
        submit(draft, ServerGroup(metadata=metadata, spec=ServerGroupSpec(policy=policy, **known)))

    [group] = calls.added(plane.revisions.write(edit), ServerGroup)
    return {"server_group": _shown(plane.cluster, group)}


@routes.delete(f"{GROUPS}/{{id}}")
def delete(plane: ControlPlane, id: str) -> Response:
    plane.revisions.write(calls.deletion(ServerGroup, id))
    return reply(None, 204)


def _shown(view: View, group: ServerGroup) -> Json:
    return {
        "id": group.id,
        "name": group.display_name,
        "policies": [group.spec.policy],
        "members": sorted(server.id for server in view.find(USING("ServerGroup", group.name))),
        "metadata": {},
        "project_id": PROJECT,
        "user_id": PROJECT,
    }
