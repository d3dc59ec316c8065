"""Finds which of our kinds a cluster serves, and which policies it has that we do not judge."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ryu_apps.kinds import FOLLOWED, KINDS, api_group
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.endpoints import MANAGER_LABEL, SELECTOR_MANAGER
from ryu_apps.resources.openshift.cluster_network import OPENSHIFT_API
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer, Document
from ryu_apps.sources.manifests import foreign
from ryu_apps.sources.manifests.versions import handler_for
from ryu_apps.state.resource import Resource

_BUILT_IN = {"", "apps", "batch", "discovery.k8s.io", "networking.k8s.io"}
_GROUPS = {api_group(kind.api_version) for kind in FOLLOWED}
_CORE = {"Namespace", "Node", "Pod", "Service", "Endpoints", "EndpointSlice", "EgressIP"}
_SELECTORS = {
    "Endpoints": "endpoints.kubernetes.io/managed-by!=endpoint-controller",
    "EndpointSlice": f"{MANAGER_LABEL}!={SELECTOR_MANAGER}",
}
"""These leave out what Kubernetes derives from pods, since we read the pods."""


class Collection(NamedTuple):
    """All objects of one kind, in every namespace."""

    kind: str
    api_version: str
    plural: str

    @classmethod
    def of(cls, kind: type[Resource]) -> Collection:
        return cls(kind.__name__, kind.api_version, kind.plural)

    @property
    def path(self) -> str:
        return f"/api{'s' * ('/' in self.api_version)}/{self.api_version}/{self.plural}"

    @property
    def query(self) -> dict[str, str]:
        return {"labelSelector": _SELECTORS[self.kind]} if self.kind in _SELECTORS else {}

    @property
    def is_needed(self) -> bool:
        """Whether flows depend on it. Workloads and routes only add to what `reach` shows."""
        return self.kind in _CORE or self.api_version == OPENSHIFT_API or KINDS[self.kind].restricts

    def __str__(self) -> str:
        return ".".join(filter(None, (self.plural, api_group(self.api_version))))


def served(server: ApiServer) -> list[Collection]:
    """The collections that we read, each in the version that the server prefers."""
    server.require_ready()
    found = {
        kind.__name__: Collection.of(kind)
        for kind in FOLLOWED
        if api_group(kind.api_version) in _BUILT_IN
    }
    for one in _offered(server, (_GROUPS - _BUILT_IN).__contains__):
        if _is_ours(one):
            found.setdefault(one.kind, one)
    return list(found.values())


def unjudged_policies(server: ApiServer) -> list[str]:
    """The kinds of policy that we do not implement, of which the cluster has any or may have."""
    offered = list(_offered(server, lambda group: group not in _BUILT_IN and "." in group))
    seen = {(one.kind, api_group(one.api_version)) for one in offered if _is_ours(one)}
    found = []
    for one in offered:
        name = one.kind, api_group(one.api_version)
        if name not in seen and foreign.governs(*name):
            seen.add(name)
            try:
                found += [str(one)] * bool(server.get(one.path, limit=1).get("items"))
            except ApiError as error:
                if not error.code:
                    raise
                found.append(f"{one} (which cannot be read)")
    return found


def not_enforced(kinds: list[str]) -> str:
    return f"skipped, and so NOT enforced: {', '.join(kinds)}"


def judged_without(collection: Collection, error: ApiError) -> str:
    return f"judged without {collection}, which cannot be listed (HTTP {error.code})"


def _offered(server: ApiServer, wanted: Callable[[str], bool]) -> Iterator[Collection]:
    for group in server.get("/apis").get("groups", ()):
        for version in group["versions"] if wanted(group["name"]) else ():
            for entry in _entries(server, version["groupVersion"]):
                if "/" not in entry["name"]:
                    yield Collection(entry["kind"], version["groupVersion"], entry["name"])


def _entries(server: ApiServer, api_version: str) -> list[Document]:
    try:
        return list(server.get(f"/apis/{api_version}").get("resources", ()))
    except ApiError as error:
        # A group may have just gone, and one that another server provides may be down for long.
        vital = (one for one in map(Collection.of, FOLLOWED) if one.is_needed)
        if error.code == 404 or (error.code and all(o.api_version != api_version for o in vital)):
            return []
        raise


def _is_ours(collection: Collection) -> bool:
    with suppress(FieldError):
        handler = handler_for(collection.kind, collection.api_version)
        return bool(handler and handler.kind.__name__ == collection.kind)
    return False
