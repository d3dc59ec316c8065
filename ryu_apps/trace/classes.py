"""Sorting pods and outside addresses into classes that no policy tells apart."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from ryu_apps.model.acls import ACL
from ryu_apps.model.addresses import ip_number, ip_text
from ryu_apps.model.cluster import Cluster
from ryu_apps.model.egress import EgressNetworkPolicy, destinations
from ryu_apps.model.logical import LogicalPort
from ryu_apps.model.pods import Pod
from ryu_apps.model.policies import Direction, NetworkPolicy, Peer, PolicyPort, policies_selecting
from ryu_apps.model.resource import every
from ryu_apps.model.selectors import Selector
from ryu_apps.model.tenants import GLOBAL_VNID, Namespace, vnid_of
from ryu_apps.pipelines.openshift.peers import block_cidrs
from ryu_apps.trace.spans import EVERY_ADDRESS, Coverage, Span, address_span

DIRECTIONS: tuple[Direction, ...] = ("Ingress", "Egress")
_PODS_BETWEEN_PAUSES = 500


class Rule(NamedTuple):
    peers: frozenset[int]
    """By their numbers. Empty for everyone."""
    ports: tuple[PolicyPort, ...]


@dataclass(eq=False)
class Class:
    """Pods, logical ports, or addresses outside."""

    peers: frozenset[int]
    """The peers of rules that match it."""
    namespace: str = ""
    vnid: int | None = GLOBAL_VNID
    rules: dict[Direction, list[Rule]] = field(default_factory=dict)
    """For each direction in which it is isolated."""
    pods: list[Pod] = field(default_factory=list)
    ports: list[LogicalPort] = field(default_factory=list)
    acls: list[ACL] = field(default_factory=list)
    """Those that guard its ports."""
    addresses: list[Span] = field(default_factory=list)

    @property
    def samples(self) -> list[str]:
        """Addresses that stand for it."""
        return [pod.ip for pod in self.pods] or [ip_text(self.addresses[0][0])]


class Classifier:
    """Goes by the policies and namespaces in `scene`. Outside, it also tells `more` apart."""

    def __init__(self, scene: Cluster, more: Iterable[Span], pause: Callable[[], object]) -> None:
        self._scene, self._pause = scene, pause
        self._numbers: dict[tuple[str, Peer], int] = {}
        self._label_keys: set[str] = set()
        self._port_names: set[object] = set()
        self._rules = {
            (policy.key, direction): list(self._read(policy, direction))
            for policy in scene.find(every(NetworkPolicy))
            for direction in policy.directions
        }
        self._coverage = self._cut_addresses(more)

    def outside(self) -> list[Class]:
        """Classes that between them hold every address."""
        classes: dict[frozenset[int], Class] = {}
        for piece, blocks in zip(self._coverage.pieces, self._coverage.holders, strict=True):
            classes.setdefault(blocks, Class(blocks)).addresses.append(piece)
        return list(classes.values())

    def at_address(self, address: str) -> frozenset[int]:
        """The blocks that hold an address."""
        return self._coverage.at(ip_number(address))

    def classify(self, pods: Iterable[Pod]) -> list[Class]:
        twins: dict[Hashable, list[Pod]] = {}
        for index, pod in enumerate(pods):
            labels = frozenset(
                item for item in pod.metadata.labels.items() if item[0] in self._label_keys
            )
            looks = pod.namespace, labels, self._named_ports(pod), self.at_address(pod.ip)
            twins.setdefault(looks, []).append(pod)
            if index % _PODS_BETWEEN_PAUSES == 0:
                self._pause()
        selecting = self._peers_selecting([first for first, *_ in twins.values()])
        classes: dict[Hashable, Class] = {}
        for alike in twins.values():
            pod = alike[0]
            peers = self.at_address(pod.ip).union(selecting.get(pod.ip, ()))
            isolators = frozenset(
                (policy.key, direction)
                for direction in DIRECTIONS
                for policy in policies_selecting(self._scene, pod, direction)
            )
            treatment = pod.namespace, peers, isolators, self._named_ports(pod)
            if not (found := classes.get(treatment)):
                vnid = vnid_of(self._scene, pod.namespace)
                found = classes[treatment] = Class(peers, pod.namespace, vnid)
                for key, direction in isolators:
                    found.rules.setdefault(direction, []).extend(self._rules[key, direction])
            found.pods += alike
            self._pause()
        return list(classes.values())

    def _read(self, policy: NetworkPolicy, direction: Direction) -> Iterator[Rule]:
        self._note_labels(policy.spec.pod_selector)
        for rule in policy.rules(direction):
            self._port_names.update(port.port for port in rule.ports)
            yield Rule(frozenset(self._number(policy, peer) for peer in rule.peers), rule.ports)
        self._pause()

    def _number(self, policy: NetworkPolicy, peer: Peer) -> int:
        """Equal peers share a number, unless their meaning depends on the policy's namespace."""
        if peer.pod_selector:
            self._note_labels(peer.pod_selector)
        home = "" if peer.ip_block or peer.namespace_selector else policy.namespace
        return self._numbers.setdefault((home, peer), len(self._numbers))

    def _note_labels(self, selector: Selector) -> None:
        self._label_keys.update(
            selector.match_labels, (one.key for one in selector.match_expressions)
        )

    def _named_ports(self, pod: Pod) -> Hashable:
        return tuple(port for port in pod.ports if port.name in self._port_names)

    def _cut_addresses(self, more: Iterable[Span]) -> Coverage:
        """Pieces of the address space, each with the `ipBlock`s and firewall rules that hold it."""
        blocks = [
            (number, address_span(cidr))
            for (_, peer), number in self._numbers.items()
            if peer.ip_block
            for cidr in block_cidrs(peer.ip_block)
        ]
        firewalled = {
            address_span(cidr)
            for policy in self._scene.find(every(EgressNetworkPolicy))
            for rule in policy.spec.egress
            for cidr in destinations(self._scene, policy, rule) or ()
            if ":" not in cidr
        }
        blocks += zip(count(len(self._numbers)), firewalled.union(more))
        return Coverage(EVERY_ADDRESS, blocks)

    def _peers_selecting(self, pods: list[Pod]) -> dict[str, set[int]]:
        """By the pod's address."""
        index, found = Cluster(pods), dict[str, set[int]]()
        namespaces = [self._scene.require(Namespace, name) for name in {p.namespace for p in pods}]
        for (home, peer), number in self._numbers.items():
            selector, homes = peer.pod_selector or Selector(), [home] if home else []
            if wanted := peer.namespace_selector:
                homes = [one.name for one in namespaces if wanted.matches(one.metadata.labels)]
            for lookup in (lookup for name in homes for lookup in selector.pod_lookups(name)):
                for pod in index.find(lookup):
                    if selector.matches(pod.metadata.labels):
                        found.setdefault(pod.ip, set()).add(number)
            self._pause()
        return found
