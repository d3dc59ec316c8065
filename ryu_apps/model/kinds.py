"""The kinds that users write. A new kind is a module of `rules` and a line here."""

from __future__ import annotations

import sys
from typing import Any

import msgspec

from ryu_apps.errors import NotFoundError
from ryu_apps.model.fields import shown, suggestion
from ryu_apps.model.resource import Resource
from ryu_apps.model.rules import (
    firewalls,
    hosts,
    logical,
    network,
    nodes,
    pods,
    policies,
    servers,
    services,
    tenants,
    workloads,
)
from ryu_apps.model.rules.write import Group, Rules

GROUPS: tuple[Group, ...] = (
    servers.KEEP_PORTS,
    network.GROUP,
    hosts.GROUP,
    tenants.GROUP,
    nodes.GROUP,
    workloads.GROUP,
    pods.GROUP,
    services.GROUP,
    policies.GROUP,
    firewalls.GROUP,
    logical.GROUP,
    *servers.GROUPS,
)
"""In the order of admission: each may rely on those before it."""

RULES: dict[str, Rules[Any]] = {
    rules.kind.__name__: rules for group in GROUPS for rules in group.kinds
}
KINDS: dict[str, type[Resource]] = {name: rules.kind for name, rules in RULES.items()}

_SPELLINGS = {
    spelling: kind
    for name, kind in KINDS.items()
    for spelling in (name.lower(), kind.plural, *RULES[name].short_names)
}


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
