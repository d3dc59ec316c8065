"""Stand-ins for objects that we cannot use. Each keeps closed what the object might have closed.

A cluster accepts more than we do: later fields, larger policies, and anything at all under a CRD
with no schema.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ryu_apps.sources.kubernetes.server import Document

IsValid = Callable[[Document], bool]
StandIns = Iterator[tuple[Document, str]]
"""Documents to try in turn, each with its effect in words."""

_PEERS = {"ingress": "from", "egress": "to"}
_EVERYBODY: dict[str, list[Document]] = {
    "ingress": [{"namespaces": {}}],
    "egress": [{"namespaces": {}}, {"networks": ["0.0.0.0/0"]}],
}
_PRIMARY = {"topology": "Layer2", "layer2": {"role": "Primary"}}


def stand_ins(kind: str, document: Document, is_valid: IsValid) -> StandIns:
    metadata, spec = document["metadata"], _mapping(document.get("spec"))
    identity = {key: metadata[key] for key in ("name", "namespace") if key in metadata}

    def with_spec(new: Document) -> Document:
        return {"metadata": identity, "spec": new}

    def takes(new: Document) -> bool:
        return is_valid(with_spec(new))

    specs: Any = ()
    match kind:
        case "Namespace" | "Node":
            bare = identity | {"labels": metadata.get("labels")}
            yield document | {"metadata": bare}, "its annotations are passed over"
        case "NetworkPolicy":
            specs = _network_policy(spec, takes)
        case "AdminNetworkPolicy" | "BaselineAdminNetworkPolicy" | "ClusterNetworkPolicy":
            specs = _admin_policy(spec, takes)
        case "EgressFirewall" | "EgressNetworkPolicy":
            deny = {"type": "Deny", "to": {"cidrSelector": "0.0.0.0/0"}}
            specs = [({"egress": [deny]}, "it denies all that leaves the cluster")]
        case "UserDefinedNetwork":
            specs = [(_PRIMARY, "it counts as a primary network")]
        case "ClusterUserDefinedNetwork":
            network = {"namespaceSelector": spec.get("namespaceSelector"), "network": _PRIMARY}
            specs = [(network, "it counts as a primary network")]
    yield from ((with_spec(new), effect) for new, effect in specs)


def _network_policy(spec: Document, takes: IsValid) -> StandIns:
    head: Document = {key: spec[key] for key in ("podSelector", "policyTypes") if key in spec}
    if spec.keys() <= {*head, *_PEERS}:  # a field that we do not know may narrow every rule
        rules = {
            side: [rule for rule in _list(spec.get(side)) if takes(head | {side: [rule]})]
            for side in _PEERS
        }
        yield head | rules, "such rules allow nothing"
    yield head, "it isolates its pods, and allows nothing"
    yield head | {"podSelector": {}}, "it isolates its whole namespace, and allows nothing"


def _admin_policy(spec: Document, takes: IsValid) -> StandIns:
    """As upstream asks: a rule that cannot be read allows nothing, or else denies everything."""
    head: Document = {key: spec[key] for key in ("tier", "priority", "subject") if key in spec}

    def rules(usable: Callable[[str, Any], bool]) -> Document:
        kept: dict[str, list[Any]] = {side: [] for side in _PEERS}
        for side, peers in _PEERS.items():
            written = spec.get(side) or []
            for rule in written if isinstance(written, list) else [written]:
                if usable(side, rule):
                    kept[side].append(rule)
                elif _mapping(rule).get("action") not in ("Allow", "Accept"):
                    kept[side].append({"action": "Deny", peers: _EVERYBODY[side]})
                    break
        return kept

    if takes(head) and spec.keys() <= {*head, *_PEERS}:
        effect = "such a rule allows nothing or, if it is a Deny or a Pass, denies everything"
        yield head | rules(lambda side, rule: takes(head | {side: [rule]})), effect
    closed = rules(lambda side, rule: False)
    for first in ({}, {"priority": 0}, {"priority": 0, "tier": "Admin"}):
        yield head | first | closed, "it denies everything on each side where it denies anything"


def _mapping(value: Any) -> Document:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
