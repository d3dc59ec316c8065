"""NetworkPolicy, as `networking.k8s.io/v1` defines it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.model.cluster import View
from ryu_apps.model.pods import Pod, Protocol
from ryu_apps.model.resource import Index, Lookup, Resource, StrictValue, Value
from ryu_apps.model.selectors import Selector

Direction = Literal["Ingress", "Egress"]

MAX_RULES = 512
"""In each direction of one policy. A conjunction's id is the policy's id and the rule's."""
MAX_POLICY_ID = (1 << 22) - 1

POLICIES_NEEDING: Index[NetworkPolicy] = Index()
"""(namespace, label, value), or (namespace) for those that need no one label of their pods."""
WITH_POLICY_ID: Index[NetworkPolicy] = Index("policy-id")
"""(id)"""
RESTRICTING_EGRESS: Index[NetworkPolicy] = Index()
"""(): the policies whose types include Egress."""


class IPBlock(StrictValue, frozen=True):
    cidr: str
    except_: tuple[str, ...] = field(name="except", default=())

    @property
    def is_ipv4(self) -> bool:
        """An IPv6 block is valid, and matches nothing on an IPv4 network."""
        return ":" not in self.cidr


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


def policy_lookups(pod: Pod) -> list[Lookup[NetworkPolicy]]:
    """Look-ups that find, once each, at least the policies that select a pod."""
    labels = ((), *pod.metadata.labels.items())
    return [POLICIES_NEEDING(pod.namespace, *label) for label in labels]


def policies_selecting(view: View, pod: Pod, direction: Direction) -> list[NetworkPolicy]:
    """The policies that isolate a pod in one direction."""
    return [
        policy
        for lookup in policy_lookups(pod)
        for policy in view.find(lookup)
        if direction in policy.directions and policy.spec.pod_selector.matches(pod.metadata.labels)
    ]
