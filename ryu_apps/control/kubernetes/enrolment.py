"""Tells which node an agent runs on, by the service-account token of its pod."""

from __future__ import annotations

from eventlet.semaphore import Semaphore

from ryu_apps.errors import UnavailableError
from ryu_apps.install import names
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.kubernetes.facts import Facts
from ryu_apps.sources.kubernetes.server import ApiServer
from ryu_apps.state.resource import Key

REVIEWS_AT_ONCE = 8
"""Anybody may ask for a review, and each costs the API server a call."""
_AGENT = f"system:serviceaccount:{names.NAMESPACE}:{names.AGENT_ACCOUNT}"
_reviewing = Semaphore(REVIEWS_AT_ONCE)


def node_of_agent(server: ApiServer, facts: Facts, token: str) -> str | None:
    """None unless the token is that of an agent's pod, and is meant for us."""
    if not _reviewing.acquire(blocking=False):
        raise UnavailableError("too many agents are enrolling at once; try again")
    try:
        review = {"spec": {"token": token, "audiences": [names.AUDIENCE]}}
        status = server.send("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)[
            "status"
        ]
    finally:
        _reviewing.release()
    user = status.get("user", {})
    name, uid = (
        user.get("extra", {}).get(f"authentication.kubernetes.io/pod-{part}")
        for part in ("name", "uid")
    )
    is_agent = status.get("authenticated") and user.get("username") == _AGENT
    if not (is_agent and name and names.AUDIENCE in status.get("audiences", ())):
        return None
    pod = facts.objects.get(key := Key("Pod", names.NAMESPACE, name[0]))
    if not (pod and [pod.uid] == uid and isinstance(pod.resource, Pod) and pod.resource.node):
        raise UnavailableError(f"{key} is not yet known to be on a node; try again")
    return pod.resource.node
