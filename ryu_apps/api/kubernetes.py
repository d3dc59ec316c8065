"""The calls of a controller that follows Kubernetes: its state, and what its nodes' agents ask."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta
from webob import Request

from ryu_apps.api.replies import RefusedError
from ryu_apps.api.routes import Document, Routes
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import NotFoundError
from ryu_apps.resources.kubernetes.sandboxes import SandboxList, SandboxReply

if TYPE_CHECKING:  # it needs the `kubernetes` extra
    from ryu_apps.control.kubernetes.membership import KubernetesMembership

routes, agent_routes, open_routes = Routes(), Routes(), Routes()


class ObjectProblem(Document, frozen=True):
    kind: str
    namespace: str
    name: str
    problem: str


class Following(Document, frozen=True):
    """`installed` says whether ryushift is the cluster's network, and not just an observer."""

    server: str
    installed: bool
    leader: str
    in_touch: bool
    kinds: list[str]
    notices: list[str]
    problems: list[ObjectProblem]


class SigningRequest(Document, frozen=True):
    request: Annotated[str, Meta(max_length=16384, description="In PEM.")]


class Certificate(Document, frozen=True):
    certificate: str


@routes.get("/v1/kubernetes")
def following(plane: ControlPlane) -> Following:
    """Read which cluster the controller follows, and which of its objects have a problem."""
    live = _live(plane)
    found = sorted(live.follower.problems.items())
    problems = [ObjectProblem(key.kind, key.namespace, key.name, text) for key, text in found]
    kinds = sorted(one.kind for one in live.watches.collections)
    return Following(
        live.server.url, live.follower.facts.is_ours, live.leader, live.in_touch, kinds,
        live.watches.caveats, problems,
    )  # fmt: skip


@agent_routes.put("/v1/agents/{node}/sandboxes")
def report_sandboxes(plane: ControlPlane, body: SandboxList, node: str) -> SandboxReply:
    """For a node's agent: list its pods' addresses, and wait for the flows of a new one."""
    live = _live(plane)
    live.require_agents_welcome()
    return live.sandboxes.report(node, body)


@open_routes.post("/v1/certificates")
def certify(plane: ControlPlane, request: Request, body: SigningRequest) -> Certificate:
    """For a node's agent: trade its pod's service-account token for its node's certificate."""
    live = _live(plane)
    token = request.environ.get("HTTP_AUTHORIZATION", "").partition(" ")[2].strip()
    if not (certificate := token and live.certify_agent(token, body.request)):
        needed = "this call needs the service-account token of an agent's pod"
        raise RefusedError(401, needed, {"WWW-Authenticate": 'Bearer realm="ryushift"'})
    return Certificate(certificate)


def _live(plane: ControlPlane) -> KubernetesMembership:
    if not plane.kubernetes:
        raise NotFoundError("this controller follows no Kubernetes cluster; see its --kubeconfig")
    return plane.kubernetes
