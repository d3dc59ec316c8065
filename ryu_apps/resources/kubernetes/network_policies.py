"""NetworkPolicy, as `networking.k8s.io/v1` defines it."""

from __future__ import annotations

from collections.abc import Iterator
from ipaddress import ip_network
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.namespaces import NAME_LABEL
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.resources.kubernetes.selectors import Selector, check_selector
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT, names_openshift
from ryu_apps.state.resource import Index, Lookup, Resource, StrictValue, Value

Direction = Literal["Ingress", "Egress"]

MAX_RULES = 512
"""In each direction of one policy. A conjunction's id is the policy's id and the rule's."""
MAX_POLICY_ID = (1 << 22) - 1

POLICIES_NEEDING: Index[NetworkPolicy] = Index()
"""(namespace, label, value), or (namespace) for those that need no one label of their pods."""
PEERS_LABELLED: Index[NetworkPolicy] = Index()
"""(namespace, label, value): a peer goes by that label, of the namespace's pods.

An empty namespace stands for any, and for the labels of namespaces. An empty value stands for any.
"""
WITH_POLICY_ID: Index[NetworkPolicy] = Index("policy-id")
"""(id)"""
RESTRICTING_EGRESS: Index[NetworkPolicy] = Index()
"""(): the policies whose types include Egress."""


class IPBlock(StrictValue, frozen=True):
    cidr: str
    except_: tuple[str, ...] = field(name="except", default=())


class Peer(StrictValue, frozen=True):
    pod_selector: Selector | None = None
    namespace_selector: Selector | None = None
    ip_block: IPBlock | None = None


class PolicyPort(StrictValue, frozen=True):
    protocol: Protocol = "TCP"
    port: int | str | None = None
    """A number, the name of a container port, or None for every port."""
    end_port: int | None = None


class IngressRule(StrictValue, frozen=True):
    peers: tuple[Peer, ...] = field(name="from", default=())
    ports: tuple[PolicyPort, ...] = ()


class EgressRule(StrictValue, frozen=True):
    peers: tuple[Peer, ...] = field(name="to", default=())
    ports: tuple[PolicyPort, ...] = ()


class NetworkPolicySpec(StrictValue, frozen=True):
    pod_selector: Selector = field(default_factory=Selector)
    policy_types: tuple[Direction, ...] = ()
    ingress: tuple[IngressRule, ...] = ()
    egress: tuple[EgressRule, ...] = ()


class NetworkPolicyStatus(Value, frozen=True):
    id: int = 0
    """Allocated from 1 and unique, so that conjunction ids never collide and never move."""
    enforced: bool | None = None
    found_by: str = ""
    """Of several labels that it asks of its pods, the one that fewest other policies went by."""


class NetworkPolicy(Resource, frozen=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = "networking.k8s.io/v1"
    plural: ClassVar[str] = "networkpolicies"
    namespaced: ClassVar[bool] = True
    restricts: ClassVar[bool] = True

    spec: NetworkPolicySpec
    status: NetworkPolicyStatus = NetworkPolicyStatus()

    @property
    def directions(self) -> tuple[Direction, ...]:
        """`policyTypes`, with Kubernetes' default."""
        if self.spec.policy_types:
            return self.spec.policy_types
        return ("Ingress", "Egress") if self.spec.egress else ("Ingress",)

    def rules(self, direction: Direction) -> tuple[IngressRule | EgressRule, ...]:
        return self.spec.ingress if direction == "Ingress" else self.spec.egress

    def identifiers(self) -> Iterator[Lookup[Any]]:
        yield WITH_POLICY_ID(self.status.id)

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield WITH_POLICY_ID(self.status.id)
        labels = self.spec.pod_selector.needed_labels(lambda one: one[0] != self.status.found_by)
        yield from (POLICIES_NEEDING(self.namespace, *label) for label in labels)
        if not labels:
            yield POLICIES_NEEDING(self.namespace)
        if "Egress" in self.directions:
            yield RESTRICTING_EGRESS()
        for direction in PEERS_FIELD:
            for peer in (peer for rule in self.rules(direction) for peer in rule.peers):
                yield from self._peer_lookups(peer)

    def _peer_lookups(self, peer: Peer) -> Iterator[Lookup[Any]]:
        namespace = self.namespace
        if selector := peer.namespace_selector:
            namespace, labels = selector.match_labels.get(NAME_LABEL, ""), selector.named_labels()
            yield from (PEERS_LABELLED("", *label) for label in labels if label[0] != NAME_LABEL)
            if names_openshift(labels):
                yield SIGNS_OF_OPENSHIFT()
        for label in peer.pod_selector.named_labels() if peer.pod_selector else ():
            yield PEERS_LABELLED(namespace, *label)


PEERS_FIELD: dict[Direction, str] = {"Ingress": "from", "Egress": "to"}


def check_network_policy(policy: NetworkPolicy) -> None:
    check_selector("spec.podSelector", policy.spec.pod_selector)
    fields.distinct("spec.policyTypes", policy.spec.policy_types)
    for direction, peers in PEERS_FIELD.items():
        field, rules = f"spec.{direction.lower()}", policy.rules(direction)
        fields.at_most(field, rules, MAX_RULES)
        for number, rule in enumerate(rules):
            for index, peer in enumerate(rule.peers):
                _check_peer(f"{field}[{number}].{peers}[{index}]", peer)
            for index, port in enumerate(rule.ports):
                _check_port(f"{field}[{number}].ports[{index}]", port)


def _check_peer(field: str, peer: Peer) -> None:
    selectors = {"podSelector": peer.pod_selector, "namespaceSelector": peer.namespace_selector}
    for name, selector in selectors.items():
        if selector and peer.ip_block:
            raise FieldError(field, f"ipBlock cannot stand beside {name}; make them two peers")
        if selector:
            check_selector(f"{field}.{name}", selector)
    if peer.ip_block:
        _check_block(f"{field}.ipBlock", peer.ip_block)
    elif not any(selectors.values()):
        raise FieldError(
            field, "a peer needs podSelector, namespaceSelector or ipBlock; for all, write {} there"
        )


def _check_block(field: str, block: IPBlock) -> None:
    version = fields.ip_version(block.cidr)
    fields.expect(version, f"{field}.cidr", "a CIDR such as 10.0.0.0/24", block.cidr)
    whole: Any = ip_network(block.cidr, strict=False)
    for index, cidr in enumerate(block.except_):
        part: Any = fields.ip_version(cidr) == version and ip_network(cidr, strict=False)
        inside = part and part != whole and part.subnet_of(whole)
        fields.expect(inside, f"{field}.except[{index}]", f"a smaller CIDR within {whole}", cidr)


def _check_port(field: str, port: PolicyPort) -> None:
    if port.port is not None:
        fields.port(f"{field}.port", port.port)
    if port.end_port is not None:
        if not isinstance(port.port, int):
            raise FieldError(f"{field}.endPort", "needs a port beside it that is a number")
        fields.within(f"{field}.endPort", port.end_port, port.port, 65535)
