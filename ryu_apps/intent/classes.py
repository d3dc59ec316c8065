"""Sorts pods and outside addresses into classes, so that those treated alike are judged once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import chain, count

from ryu_apps.intent.address_sets import AddressSet, Blocks, Pods, Tenant
from ryu_apps.intent.egress import has_exit
from ryu_apps.intent.policy import Run, rules_of_run, runs_in
from ryu_apps.intent.rules import Rule
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, NetNamespace
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import Cluster, View
from ryu_apps.state.resource import Key
from ryu_apps.state.spans import EVERY_ADDRESS, Coverage, Span, address_span

_PODS_BETWEEN_PAUSES = 500
_Numbered = list[tuple[Rule, frozenset[int]]]


@dataclass(eq=False)
class Class:
    """Pods, or addresses outside the cluster."""

    sets: frozenset[int]
    """The address sets that hold it, by their numbers."""
    pods: list[Pod] = field(default_factory=list)
    addresses: list[Span] = field(default_factory=list)
    rules: tuple[tuple[Rule, frozenset[int]], ...] = ()
    """The rules that govern it, in order, each with the numbers of its peers."""
    named_sets: frozenset[int] = frozenset()
    """All of those numbers."""
    named_ports: Hashable = ()
    """Those of its ports that a rule could ask for by name."""
    is_closed: bool = False
    """Its namespace has no VNID."""
    has_exit: bool = True
    """False if its namespace has egress IPs, of which none is usable."""
    runs: tuple[Run, ...] = ()
    """Its rules in a form that is quick to compare."""


class Classifier:
    """Classifies by the rules of some namespaces. It also tells the blocks in `more` apart."""

    def __init__(
        self, view: View, namespaces: Iterable[str], more: Iterable[Span] = (),
        pause: Callable[[], object] = lambda: None,
    ) -> None:  # fmt: skip
        self._view, self._pause = view, pause
        self.numbers: dict[AddressSet, int] = {}
        self._label_keys: set[str] = set()
        self._port_names: set[str] = set()
        self._numbered: dict[Run, tuple[_Numbered, frozenset[int]]] = {}
        noted: set[Run] = set()
        for namespace in namespaces:
            for run in (one for one in runs_in(view, namespace) if one not in noted):
                noted.add(run)
                for rule in rules_of_run(view, run):
                    self._note(rule)
            pause()
        blocks = [
            (number, address_span(cidr))
            for addresses, number in self.numbers.items()
            if isinstance(addresses, Blocks)
            for cidr in addresses.cidrs
        ]
        self.coverage = Coverage(EVERY_ADDRESS, [*blocks, *zip(count(len(self.numbers)), more)])
        self.outside_host = Class(self._of_tenant(GLOBAL_VNID))
        """A node or a host outside, before its address is known."""

    def outside(self) -> list[Class]:
        """Classes that between them hold every address."""
        classes: dict[frozenset[int], Class] = {}
        for piece, blocks in zip(self.coverage.pieces, self.coverage.holders, strict=True):
            if blocks not in classes:
                classes[blocks] = Class(blocks | self.outside_host.sets)
            classes[blocks].addresses.append(piece)
        return list(classes.values())

    def outside_at(self, address: int) -> Class:
        sets = self.coverage.at(address) | self.outside_host.sets
        return Class(sets, addresses=[(address, address)])

    def classify(self, pods: Iterable[Pod]) -> list[Class]:
        twins: dict[Hashable, list[Pod]] = {}
        for index, pod in enumerate(pods):
            labels = frozenset(
                item for item in pod.metadata.labels.items() if item[0] in self._label_keys
            )
            looks = (
                pod.namespace,
                labels,
                self._named_ports(pod),
                self.coverage.at(ip_number(pod.ip)),
            )
            twins.setdefault(looks, []).append(pod)
            if index % _PODS_BETWEEN_PAUSES == 0:
                self._pause()
        selecting = self._sets_selecting([first for first, *_ in twins.values()])
        classes: dict[Hashable, Class] = {}
        for alike in twins.values():
            pod = alike[0]
            runs = tuple(runs_in(self._view, pod.namespace, pod))
            sets = self.coverage.at(ip_number(pod.ip)).union(
                selecting.get(pod.key, ()), self._of_tenant(vnid_of(self._view, pod.namespace))
            )
            treatment = pod.namespace, sets, runs, self._named_ports(pod)
            if treatment not in classes:
                classes[treatment] = self._new_class(pod, sets, runs)
            classes[treatment].pods += alike
            self._pause()
        return list(classes.values())

    def _new_class(self, pod: Pod, sets: frozenset[int], runs: tuple[Run, ...]) -> Class:
        parts = list(map(self._number, runs))
        tenant = self._view.get(NetNamespace, pod.namespace)
        return Class(
            sets,
            rules=tuple(chain.from_iterable(rules for rules, _ in parts)),
            named_sets=frozenset[int]().union(*(named for _, named in parts)),
            runs=runs,
            named_ports=self._named_ports(pod),
            is_closed=tenant is None,
            has_exit=tenant is not None and has_exit(self._view, tenant),
        )

    def _number(self, run: Run) -> tuple[_Numbered, frozenset[int]]:
        """A run's rules, each with the numbers of its peers, and all of those numbers."""
        if run not in self._numbered:
            rules = rules_of_run(self._view, run)
            numbered = [(one, frozenset(map(self.numbers.__getitem__, one.peers))) for one in rules]
            self._numbered[run] = numbered, frozenset[int]().union(*(one for _, one in numbered))
        return self._numbered[run]

    def _note(self, rule: Rule) -> None:
        self._port_names.update(ports.name for ports in rule.ports if ports.name)
        for addresses in rule.peers:
            self.numbers.setdefault(addresses, len(self.numbers))
        for addresses in (rule.subjects, *rule.peers):
            if isinstance(addresses, Pods):
                self._label_keys.update(addresses.pods.keys)

    def _of_tenant(self, vnid: int | None) -> frozenset[int]:
        number = None if vnid is None else self.numbers.get(Tenant(vnid))
        return frozenset(() if number is None else (number,))

    def _named_ports(self, pod: Pod) -> Hashable:
        return (
            tuple(port for port in pod.ports if port.name in self._port_names)
            if self._port_names
            else ()
        )

    def _sets_selecting(self, pods: Collection[Pod]) -> dict[Key, list[int]]:
        """For each pod, the numbers of the sets that choose it by its labels."""
        namespaces = (self._view.get(Namespace, name) for name in {pod.namespace for pod in pods})
        index, found = Cluster([*pods, *filter(None, namespaces)]), dict[Key, list[int]]()
        for addresses, number in self.numbers.items():
            for pod in addresses.members(index) if isinstance(addresses, Pods) else ():
                found.setdefault(pod.key, []).append(number)
            self._pause()
        return found
