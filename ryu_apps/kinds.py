"""The kinds that users write, with their admission handlers, in the order of admission."""

from __future__ import annotations

import sys
from typing import Any

import msgspec

from ryu_apps.compute.admission import servers
from ryu_apps.errors import NotFoundError
from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.resources.fields import shown, suggestion
from ryu_apps.sources.admission import (
    cluster_network,
    cluster_policies,
    external_hosts,
    firewalls,
    logical,
    namespaces,
    network_policies,
    nodes,
    pods,
    routes,
    selected_egress_ips,
    services,
)
from ryu_apps.sources.admission.write import Group, Handler
from ryu_apps.sources.simulator import workloads
from ryu_apps.state.resource import Resource

GROUPS: tuple[Group, ...] = (
    servers.KEEP_PORTS,
    cluster_network.GROUP,
    external_hosts.GROUP,
    cluster_policies.GROUP,
    namespaces.GROUP,
    nodes.GROUP,
    workloads.GROUP,
    pods.GROUP,
    services.GROUP,
    routes.GROUP,
    network_policies.GROUP,
    firewalls.GROUP,
    selected_egress_ips.GROUP,
    logical.GROUP,
    *servers.GROUPS,
)
"""In the order of admission: each may rely on those before it."""

HANDLERS: dict[str, Handler[Any]] = {
    handler.kind.__name__: handler for group in GROUPS for handler in group.kinds
}
KINDS: dict[str, type[Resource]] = {name: handler.kind for name, handler in HANDLERS.items()}

_SPELLINGS = {
    spelling: kind
    for name, kind in KINDS.items()
    for spelling in (name.lower(), kind.plural, *HANDLERS[name].short_names)
}

FOLLOWED = tuple(kind for kind in KINDS.values() if kind.api_version != RYUSHIFT_API)
"""The kinds that a Kubernetes cluster may hold."""


def kind_named(text: str) -> type[Resource]:
    """The kind that a user means by its name, plural or short name, in any case."""
    if kind := _SPELLINGS.get(text.lower().partition(".")[0]):
        return kind
    plurals = sorted(kind.plural for kind in KINDS.values())
    hint = suggestion(text, plurals) or f"; the kinds are {', '.join(plurals)}"
    raise NotFoundError(f"there is no kind {shown(text)}{hint}")


def api_group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def from_manifest(document: dict[str, Any]) -> Resource:
    """The reverse of `manifest`, for what a controller sent. Users' files go through `read`."""
    body = {name: value for name, value in document.items() if name != "apiVersion"}
    return msgspec.convert(body, KINDS[document["kind"]])


def manifest(resource: Resource) -> dict[str, Any]:
    """A resource in its own shape, as JSON's types. Applying it again changes nothing."""
    if sys.version_info < (3, 11):  # where only a decoded empty tuple is known for the default
        resource = msgspec.json.decode(msgspec.json.encode(resource), type=type(resource))
    body: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(resource))
    return {"apiVersion": resource.api_version} | body
