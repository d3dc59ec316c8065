"""AdminNetworkPolicy, BaselineAdminNetworkPolicy and ClusterNetworkPolicy.

The last, of v1alpha2, does the work of the first two, of v1alpha1, and spells ports differently.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal

from msgspec import field

from ryu_apps.resources import fields
from ryu_apps.resources.dns_names import WITH_DNS_NAMES, check_domain_name, plain_name
from ryu_apps.resources.fields import FieldError
from ryu_apps.resources.kubernetes.cluster_policies import ClusterPolicy
from ryu_apps.resources.kubernetes.pods import Protocol
from ryu_apps.resources.kubernetes.selectors import Selector, check_selector
from ryu_apps.resources.platform import SIGNS_OF_OPENSHIFT, names_openshift
from ryu_apps.state.resource import Lookup, StrictValue

ADMIN = "admin"
"""The family of these kinds."""
MAX_PRIORITY = 1000
MAX_ADMIN_RULES = 100
"""In each direction of a policy. It is also the limit of a rule's peers, and of its ports."""
MAX_RULE_NAME = 100

PortEntry = tuple[str, int, int] | str
"""A protocol with its first and last port, or the name of a container's port."""


class NamespacedPods(StrictValue, frozen=True):
    namespace_selector: Selector = field(default_factory=Selector)
    pod_selector: Selector = field(default_factory=Selector)


class Subject(StrictValue, frozen=True):
    """Pods, in one of two ways. An ingress rule's peers have this shape too."""

    namespaces: Selector | None = None
    pods: NamespacedPods | None = None

    @property
    def namespace_selector(self) -> Selector | None:
        return self.pods.namespace_selector if self.pods else self.namespaces


class EgressPeer(Subject, frozen=True):
    nodes: Selector | None = None
    networks: tuple[str, ...] = ()
    domain_names: tuple[str, ...] = ()


class PortNumber(StrictValue, frozen=True):
    port: int
    protocol: Protocol = "TCP"


class Range(StrictValue, frozen=True):
    start: int
    end: int


class PortRange(Range, frozen=True):
    protocol: Protocol = "TCP"


class AdminPort(StrictValue, frozen=True):
    port_number: PortNumber | None = None
    port_range: PortRange | None = None
    named_port: str = ""

    @property
    def entry(self) -> PortEntry:
        if number := self.port_number:
            return number.protocol, number.port, number.port
        span = self.port_range
        return (span.protocol, span.start, span.end) if span else self.named_port


class DestinationPort(StrictValue, frozen=True):
    number: int | None = None
    range: Range | None = None


class ProtocolPorts(StrictValue, frozen=True):
    destination_port: DestinationPort | None = None


class ProtocolMatch(StrictValue, frozen=True):
    tcp: ProtocolPorts | None = None
    udp: ProtocolPorts | None = None
    sctp: ProtocolPorts | None = None
    destination_named_port: str = ""

    @property
    def destination(self) -> DestinationPort | None:
        return (self.tcp or self.udp or self.sctp or ProtocolPorts()).destination_port

    @property
    def entry(self) -> PortEntry:
        if self.destination_named_port:
            return self.destination_named_port
        protocol = "TCP" if self.tcp else "UDP" if self.udp else "SCTP"
        if not (port := self.destination):
            return protocol, 1, 65535
        span = port.range or Range(start=port.number or 0, end=port.number or 0)
        return protocol, span.start, span.end


class _Alpha1Rule(StrictValue, frozen=True):
    action: Literal["Allow", "Deny", "Pass"]
    name: str = ""
    ports: tuple[AdminPort, ...] = ()


class _Alpha2Rule(StrictValue, frozen=True):
    action: Literal["Accept", "Deny", "Pass"]
    name: str = ""
    ports: tuple[ProtocolMatch, ...] = field(name="protocols", default=())


class AdminIngressRule(_Alpha1Rule, frozen=True, kw_only=True):
    peers: tuple[Subject, ...] = field(name="from")


class AdminEgressRule(_Alpha1Rule, frozen=True, kw_only=True):
    peers: tuple[EgressPeer, ...] = field(name="to")


class ClusterIngressRule(_Alpha2Rule, frozen=True, kw_only=True):
    peers: tuple[Subject, ...] = field(name="from")


class ClusterEgressRule(_Alpha2Rule, frozen=True, kw_only=True):
    peers: tuple[EgressPeer, ...] = field(name="to")


AdminRule = AdminIngressRule | AdminEgressRule | ClusterIngressRule | ClusterEgressRule


class BaselineSpec(StrictValue, frozen=True, kw_only=True):
    subject: Subject
    ingress: tuple[AdminIngressRule, ...] = ()
    egress: tuple[AdminEgressRule, ...] = ()


class AdminSpec(BaselineSpec, frozen=True, kw_only=True):
    priority: int


class ClusterSpec(StrictValue, frozen=True, kw_only=True):
    tier: Literal["Admin", "Baseline"]
    priority: int
    subject: Subject
    ingress: tuple[ClusterIngressRule, ...] = ()
    egress: tuple[ClusterEgressRule, ...] = ()


class AdminPolicy(ClusterPolicy, frozen=True, kw_only=True):
    """Any of the three kinds."""

    api_version: ClassVar[str] = "policy.networking.k8s.io/v1alpha1"
    family: ClassVar[str] = ADMIN

    spec: BaselineSpec | ClusterSpec

    @property
    def is_baseline(self) -> bool:
        spec = self.spec
        return (
            spec.tier == "Baseline" if isinstance(spec, ClusterSpec) else type(spec) is BaselineSpec
        )

    @property
    def priority(self) -> int:
        """Lower ones are asked first. BaselineAdminNetworkPolicy, which has none, is asked last."""
        spec = self.spec
        return spec.priority if isinstance(spec, AdminSpec | ClusterSpec) else MAX_PRIORITY + 1

    @property
    def namespaces(self) -> Selector | None:
        return self.spec.subject.namespace_selector

    @property
    def judges_egress(self) -> bool:
        return bool(self.spec.egress)

    @property
    def dns_names(self) -> set[str]:
        peers = (peer for rule in self.spec.egress for peer in rule.peers)
        return {plain_name(name) for peer in peers for name in peer.domain_names}

    @property
    def node_selectors(self) -> set[Selector]:
        return {peer.nodes for rule in self.spec.egress for peer in rule.peers if peer.nodes}

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        if self.dns_names:
            yield WITH_DNS_NAMES()
        rules: list[AdminRule] = [*self.spec.ingress, *self.spec.egress]
        ends = (self.spec.subject, *(peer for rule in rules for peer in rule.peers))
        selectors = (end.namespace_selector for end in ends)
        if any(one and names_openshift(one.named_labels()) for one in selectors):
            yield SIGNS_OF_OPENSHIFT()


class AdminNetworkPolicy(AdminPolicy, frozen=True, kw_only=True, forbid_unknown_fields=True):
    plural: ClassVar[str] = "adminnetworkpolicies"

    spec: AdminSpec


class BaselineAdminNetworkPolicy(
    AdminPolicy, frozen=True, kw_only=True, forbid_unknown_fields=True
):
    plural: ClassVar[str] = "baselineadminnetworkpolicies"

    spec: BaselineSpec


class ClusterNetworkPolicy(AdminPolicy, frozen=True, kw_only=True, forbid_unknown_fields=True):
    api_version: ClassVar[str] = "policy.networking.k8s.io/v1alpha2"
    plural: ClassVar[str] = "clusternetworkpolicies"

    spec: ClusterSpec


ADMIN_KINDS = (AdminNetworkPolicy, BaselineAdminNetworkPolicy, ClusterNetworkPolicy)


def check_admin_policy(policy: AdminPolicy) -> None:
    if isinstance(policy, BaselineAdminNetworkPolicy):
        wanted = '"default", as a cluster has one BaselineAdminNetworkPolicy'
        fields.expect(policy.name == "default", "metadata.name", wanted, policy.name)
    else:
        fields.within("spec.priority", policy.priority, 0, MAX_PRIORITY)
    _check_peer("spec.subject", policy.spec.subject)
    directions: dict[str, Sequence[AdminRule]] = {
        "spec.ingress": policy.spec.ingress,
        "spec.egress": policy.spec.egress,
    }
    for direction, rules in directions.items():
        fields.at_most(direction, rules, MAX_ADMIN_RULES)
        for index, rule in enumerate(rules):
            if rule.action == "Pass" and isinstance(policy, BaselineAdminNetworkPolicy):
                problem = "expected Allow or Deny, as no tier follows the baseline"
                raise FieldError(f"{direction}[{index}].action", problem)
            _check_rule(f"{direction}[{index}]", rule)


def _check_rule(here: str, rule: AdminRule) -> None:
    is_fit = len(rule.name) <= MAX_RULE_NAME and rule.name.isprintable()
    fields.expect(is_fit, f"{here}.name", f"at most {MAX_RULE_NAME} printable letters", rule.name)
    written = dict(zip(rule.__struct_fields__, rule.__struct_encode_fields__, strict=True))
    peers, ports = f"{here}.{written['peers']}", f"{here}.{written['ports']}"
    fields.at_most(peers, rule.peers, MAX_ADMIN_RULES)
    fields.at_most(ports, rule.ports, MAX_ADMIN_RULES)
    if not rule.peers:
        raise FieldError(peers, "needs at least one peer; for all pods, write namespaces: {}")
    entries: Sequence[AdminPort | ProtocolMatch] = rule.ports
    for index, port in enumerate(entries):
        _check_port(f"{ports}[{index}]", port)
    for index, peer in enumerate(rule.peers):
        _check_peer(at := f"{peers}[{index}]", peer)
        if not isinstance(peer, EgressPeer) or peer.pods or peer.namespaces:
            continue
        if any(isinstance(port.entry, str) for port in rule.ports):
            raise FieldError(at, "only pods have named ports, so this peer needs port numbers")
        if peer.domain_names and rule.action not in ("Allow", "Accept"):
            raise FieldError(f"{at}.domainNames", f"can only be allowed, not given {rule.action}")


def _check_peer(here: str, peer: Subject) -> None:
    _check_one_field(here, peer)
    if peer.namespaces:
        check_selector(f"{here}.namespaces", peer.namespaces)
    if peer.pods:
        check_selector(f"{here}.pods.namespaceSelector", peer.pods.namespace_selector)
        check_selector(f"{here}.pods.podSelector", peer.pods.pod_selector)
    if not isinstance(peer, EgressPeer):
        return
    if peer.nodes:
        check_selector(f"{here}.nodes", peer.nodes)
    fields.at_most(f"{here}.networks", peer.networks, MAX_ADMIN_RULES)
    fields.at_most(f"{here}.domainNames", peer.domain_names, MAX_ADMIN_RULES)
    for index, cidr in enumerate(peer.networks):
        wanted = "a CIDR such as 10.0.0.0/24"
        fields.expect(fields.ip_version(cidr), f"{here}.networks[{index}]", wanted, cidr)
    for index, name in enumerate(peer.domain_names):
        check_domain_name(f"{here}.domainNames[{index}]", name)


def _check_port(here: str, port: AdminPort | ProtocolMatch) -> None:
    _check_one_field(here, port)
    if isinstance(port, ProtocolMatch) and port.destination:
        _check_one_field(f"{here}: destinationPort", port.destination)
    if isinstance(entry := port.entry, str):
        fields.port(here, entry)
    else:
        _, first, last = entry
        fields.port(here, first)
        fields.within(f"{here}: end", last, first, 65535)


def _check_one_field(here: str, value: StrictValue) -> None:
    given = [name for name in value.__struct_fields__ if getattr(value, name) not in (None, (), "")]
    if len(given) != 1:
        raise FieldError(here, f"needs exactly one of {', '.join(value.__struct_encode_fields__)}")
