"""What an end may be, where the input does not give its address: a case for each possibility."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.state.addresses import ip_number, is_ipv6
from ryu_apps.state.cluster import View
from ryu_apps.state.spans import Span, address_span, common, merged, without

USUAL_POD_RANGES = ("10.0.0.0/8", "100.64.0.0/10", "192.168.0.0/16")
"""OpenShift, Flannel, Cilium and most clouds use the first; kOps the second; Calico the third."""
USUAL_NODE_RANGES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
NO_ADDRESS = "0.0.0.0"
"""Stands for a pod's address while pods are classified, so that no invented one parts them."""


class Case(NamedTuple):
    treated_as: Class
    addresses: list[Span]
    dns_name: str = ""
    """In place of addresses: the name that resolves to the end in this case."""


@dataclass(eq=False)
class Cases:
    """Everything that one end may be. The cases differ only in the address sets that hold them."""

    cases: list[Case]

    def __post_init__(self) -> None:
        self.first = self.cases[0].treated_as
        self.sets, self.varying = self.first.sets, frozenset[int]()
        if self.cases[1:]:
            held = [case.treated_as.sets for case in self.cases]
            self.sets = self.sets.union(*held)
            self.varying = self.sets - self.first.sets.intersection(*held)


def known_address(pod: Pod) -> str:
    """The IPv4 address that the input gave a pod, if any."""
    return "" if not (address := pod.real_ip) or is_ipv6(address) else address


class Guesses:
    """Knows which addresses are facts. Those that a controller gave out are, unlike a file's."""

    def __init__(
        self, view: View, classifier: Classifier, nodes: Sequence[HostSubnet],
        pods: Iterable[Pod], *, from_files: bool,
    ) -> None:  # fmt: skip
        self._coverage, self._from_files = classifier.coverage, from_files
        self._nodes = {node.name: node for node in nodes}
        blocks = {n: one for one, n in classifier.numbers.items() if isinstance(one, Blocks)}
        self._by_name = frozenset(
            number for number, one in blocks.items() if not any("/" in c for c in one.cidrs)
        )
        """The sets that hold nodes and hosts by selector or name, whatever their addresses."""
        self._blocks = frozenset(blocks)
        self.matters = len(blocks) > len(self._by_name)
        """Whether any rule has a CIDR."""
        network = cluster_network(view)
        self.is_settled = (
            not from_files
            or not is_implied(network)
            or any("subnet" not in node.status.invented for node in nodes)
            or any(network.holds(address) for address in map(known_address, pods) if address)
        )
        """Whether the input says where the pods' addresses lie."""
        self._pod_ranges = _spans(network.cidrs if self.is_settled else USUAL_POD_RANGES)
        taken = self._pod_ranges if self.is_settled else ()
        self._node_ranges = tuple(without(_spans(USUAL_NODE_RANGES), taken))
        gateways = (ip_number(node.gateway) for node in nodes if self.is_settled)
        at = self._coverage.at
        self._named_gateways = [(one, one) for one in gateways if at(one) != at(one + 1)]
        """The nodes' gateways that a rule singles out. No pod can have one's address."""
        self._known: dict[Hashable, Cases] = {}
        self._pieces: dict[Hashable, dict[frozenset[int], list[Span]]] = {}

    def address_of(self, pod: Pod) -> str:
        """The address to classify a pod by."""
        if not self._from_files and pod.status.port:
            return pod.ip
        return (self.matters and known_address(pod)) or NO_ADDRESS

    def node_of(self, pod: Pod) -> str:
        """A pod's node, if that is a fact."""
        return "" if self._from_files and "nodeName" in pod.status.invented else pod.node

    def of_pod(self, pod: Pod, treated_as: Class) -> Cases:
        if pod.ip != NO_ADDRESS or not self.matters:
            return self._cases(treated_as, {treated_as.sets: []})
        node = self._nodes.get(self.node_of(pod))
        is_known = node and "subnet" not in node.status.invented
        ranges = _spans([node.subnet]) if node and is_known else self._pod_ranges
        if self._named_gateways:
            ranges = tuple(without(ranges, self._named_gateways))
        rest = treated_as.sets - self._blocks
        return self._cases(treated_as, {rest | held: at for held, at in self._in(ranges).items()})

    def of_nodes(self, names: Iterable[str], treated_as: Class, *, sending: bool) -> Cases:
        """Some nodes, where an empty name is any. They send to pods from their gateway address.

        Other network plugins send from the node's own address, so for files that is a case too.
        """
        chosen = set(names)
        found: dict[frozenset[int], list[Span]] = {}
        for node in (one for one in self._nodes.values() if "" in chosen or one.name in chosen):
            guessed = node.status.invented if self._from_files else ()
            addresses = [(node.gateway, "subnet" not in guessed)] * sending
            if self._from_files or not sending:
                addresses = [one for one in addresses if one[1]]
                addresses.append((node.host_ip, "hostIP" not in guessed))
            for address, is_known in addresses:
                named = treated_as.sets | self._coverage.at(ip_number(address)) & self._by_name
                ranges = _spans([address]) if is_known else self._node_ranges
                for held, at in self._in(ranges).items():
                    found.setdefault(named | held, []).extend(at)
        if not found:
            usual = self._in(self._node_ranges)
            found = {treated_as.sets | held: at for held, at in usual.items()}
        return self._cases(treated_as, found)

    def at(self, addresses: Iterable[str], treated_as: Class) -> Cases:
        """A host that has one of these addresses."""
        found: dict[frozenset[int], list[Span]] = {}
        for number in map(ip_number, addresses):
            found.setdefault(treated_as.sets | self._coverage.at(number), []).append((number,) * 2)
        return self._cases(treated_as, found)

    def or_named(self, treated_as: Class, unresolved: Mapping[str, str]) -> Cases:
        """An outside range, to which any of some names, by their stand-in addresses, may lead."""
        cases = [Case(treated_as, [])]
        for name, address in unresolved.items():
            held = self._coverage.at(ip_number(address)) & self._by_name
            cases.append(Case(replace(treated_as, sets=treated_as.sets | held), [], name))
        return Cases(cases)

    def _in(self, ranges: tuple[Span, ...]) -> dict[frozenset[int], list[Span]]:
        """Some ranges, cut up by the CIDRs that hold each part."""
        if (found := self._pieces.get(ranges)) is None:
            found = self._pieces[ranges] = {}
            if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
                found[self._coverage.at(ranges[0][0]) - self._by_name] = list(ranges)
                return found
            for piece, held in zip(self._coverage.pieces, self._coverage.holders, strict=True):
                if part := common([piece], list(ranges)):
                    found.setdefault(held - self._by_name, []).extend(part)
        return found

    def _cases(self, treated_as: Class, found: Mapping[frozenset[int], list[Span]]) -> Cases:
        """Equal ones are one object, so that pods which may be the same things form one group."""
        parts = [(held, tuple(merged(at)) if len(found) > 1 else ()) for held, at in found.items()]
        if (known := self._known.get(key := (treated_as, *parts))) is None:
            cases = [Case(_held_by(treated_as, held), list(at)) for held, at in parts]
            known = self._known[key] = Cases(cases)
        return known


def _held_by(treated_as: Class, sets: frozenset[int]) -> Class:
    return treated_as if sets == treated_as.sets else replace(treated_as, sets=sets)


def _spans(cidrs: Iterable[str]) -> tuple[Span, ...]:
    return tuple(merged(map(address_span, cidrs)))
