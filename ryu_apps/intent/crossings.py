"""Narrows a write down to the pods between which one side may open while the other closes.

A side can open for a connection only if an allow begins to match it or a deny ceases to, and the
reverse for closing. So this reads the rules and pods that changed, and judges nothing.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from ryu_apps.intent.address_sets import ALL_PODS, AddressSet, Blocks, Pods
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS
from ryu_apps.intent.policy import rules_of, rules_of_run, runs_in
from ryu_apps.intent.rules import Decision, Ports, Rule, Side
from ryu_apps.resources.kubernetes.cluster_policies import CLUSTER_POLICIES, JUDGING_EGRESS
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.network_policies import PEERS_LABELLED, RESTRICTING_EGRESS
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, cluster_network
from ryu_apps.state.cluster import Change, Cluster, Draft, View
from ryu_apps.state.resource import Key, Resource
from ryu_apps.state.spans import Span, address_span, common, merged

_OPENS, _CLOSES = True, False
_End = AddressSet | Key
"""A set of pods, or the key of one."""


class _Shift:
    """The subjects, peers and ports for which one side may open, or for which it may close."""

    def __init__(self) -> None:
        self.subjects: set[_End] = set()
        self.peers: set[_End] = set()
        self.ports: set[Ports | None] = set()
        """None stands for every port and protocol."""

    def shares_a_port_with(self, other: _Shift) -> bool:
        if not self.ports or not other.ports or None in self.ports or None in other.ports:
            return bool(self.ports and other.ports)
        return any(common(self._spans(one), other._spans(one)) for one in PORTED_PROTOCOLS)

    def _spans(self, protocol: str) -> list[Span]:
        ports = (one for one in self.ports if one and one.protocol == protocol)
        return merged((one.first, one.last) for one in ports)  # a name spans every port


def crossings(
    after: Draft, changes: Sequence[Change]
) -> Iterator[tuple[set[Key], set[Key] | None]]:
    """Clients and servers to judge. None stands for the addresses outside the cluster."""
    write = _Write(after, changes)
    for opens in (_OPENS, _CLOSES):
        leaving = write.shifts[Side.EGRESS, opens]
        arriving, firewall = (write.shifts[one, not opens] for one in (Side.INGRESS, Side.FIREWALL))
        if (
            leaving.shares_a_port_with(arriving)
            and (clients := write.in_both(leaving.subjects, arriving.peers))
            and (servers := write.in_both(arriving.subjects, leaving.peers))
        ):
            yield clients, servers
        if leaving.shares_a_port_with(firewall) and (
            clients := write.in_both(leaving.subjects, firewall.subjects)
        ):
            yield clients, None


class _Write:
    def __init__(self, after: Draft, changes: Sequence[Change]) -> None:
        self._before, self._after = after.base, after
        self.shifts: dict[tuple[Side, bool], _Shift] = defaultdict(_Shift)
        self._relabelled: dict[Key, Pod] = {}
        """The pods, as they were, whose own labels change or whose namespace's do."""
        self._labels: set[tuple[str, str, str]] = set()
        """Each label that comes or goes, after the namespace of its pod, if it is a pod's."""
        renumbered: list[Pod] = []
        for _, old, new in changes:
            if (old and old.restricts) or (new and new.restricts):
                self._note_difference(rules_of(self._before, old), rules_of(after, new))
            elif isinstance(old, Pod) and isinstance(new, Pod):
                self._note_labels(old, new, [old])
                if _named_ports(old) != _named_ports(new):
                    renumbered.append(old)
            elif isinstance(old, Namespace) and new:
                self._note_labels(old, new, Pods(old.name).members(self._before))
            elif isinstance(old, ClusterNetwork) and old.mode is not cluster_network(after).mode:
                for shift in map(self.shifts.__getitem__, product(Side, (_OPENS, _CLOSES))):
                    shift.subjects.add(ALL_PODS)
                    shift.peers.add(ALL_PODS)
                    shift.ports.add(None)
        if self._relabelled:
            self._note_new_subjects()
            self._note_new_peers()
        if renumbered:
            self._note_named_ports(renumbered)

    def in_both(self, some: set[_End], others: set[_End]) -> set[Key]:
        """The pods that are in one of `some` and in one of `others`, before the write or after."""
        first, second = (_Union(self._after, ends, self._relabelled) for ends in (some, others))
        if first.unlisted and second.unlisted:
            keys = {pod.key for pod in ALL_PODS.members(self._before)}
        elif first.unlisted or second.unlisted:
            keys = (second if first.unlisted else first).listed
        else:
            return first.listed & second.listed
        return {key for key in keys if key in first and key in second}

    def _note(
        self, rule: Rule, *, begins: bool, subjects: Iterable[Key] = (), peers: Iterable[Key] = ()
    ) -> None:
        """A rule begins or ceases to match: for these subjects or peers, or else all its own."""
        directions = [begins == (rule.action is Decision.ALLOW)]
        # A firewall may supersede another, whose rules then go unseen.
        if rule.action is Decision.PASS or rule.side is Side.FIREWALL:
            directions = [_OPENS, _CLOSES]
        for shift in (self.shifts[rule.side, opens] for opens in directions):
            shift.subjects.update(subjects or [rule.subjects])
            shift.peers.update(peers or rule.peers or [ALL_PODS])
            shift.ports.update(rule.ports or [None])

    def _note_difference(
        self, before: Iterable[Rule], after: Iterable[Rule], subjects: Sequence[Key] = ()
    ) -> None:
        was, now = set(before), set(after)
        for rule in was ^ now:
            self._note(rule, begins=rule in now, subjects=subjects)

    def _note_labels(self, old: Resource, new: Resource, pods: Iterable[Pod]) -> None:
        if labels := old.metadata.labels.items() ^ new.metadata.labels.items():
            self._labels.update((old.namespace, *label) for label in labels)
            self._relabelled.update((pod.key, pod) for pod in pods if self._after.at(pod.key))

    def _note_new_subjects(self) -> None:
        """Relabelled pods come under other rules. Those with the same labels do so alike."""
        alike: dict[Hashable, list[Key]] = defaultdict(list)
        for key in self._relabelled:
            pods = (pod_at(view, key) for view in (self._before, self._after))
            labels = tuple(frozenset(pod.metadata.labels.items()) for pod in pods)
            alike[key.namespace, labels].append(key)
        for keys in alike.values():
            was, now = (
                set(runs_in(view, keys[0].namespace, pod_at(view, keys[0])))
                for view in (self._before, self._after)
            )
            self._note_difference(
                (rule for run in was - now for rule in rules_of_run(self._before, run)),
                (rule for run in now - was for rule in rules_of_run(self._after, run)),
                keys,
            )

    def _note_new_peers(self) -> None:
        """Relabelled pods join and leave the sets that other pods' rules name."""
        lookups = {
            PEERS_LABELLED(where, label, text)
            for namespace, label, value in self._labels
            for where, text in product((namespace, ""), (value, ""))
        }
        policies = {one.key: one for lookup in lookups for one in self._after.find(lookup)}
        naming: dict[Pods, list[Rule]] = defaultdict(list)
        for policy in (*policies.values(), *self._after.find(CLUSTER_POLICIES())):
            for rule in rules_of(self._after, policy):
                for peers in (peers for peers in rule.peers if isinstance(peers, Pods)):
                    naming[peers].append(rule)
        homes = {Key(Namespace.__name__, "", key.namespace) for key in self._relabelled}
        indexes = [
            Cluster(filter(None, map(view.at, (*self._relabelled, *homes))))
            for view in (self._before, self._after)
        ]
        for peers, rules in naming.items():
            was, now = ({pod.key for pod in peers.members(index)} for index in indexes)
            for begins, keys in ((True, now - was), (False, was - now)):
                for rule in rules if keys else ():
                    self._note(rule, begins=begins, peers=keys)

    def _note_named_ports(self, servers: list[Pod]) -> None:
        """A port's name stands for another number, in the rules of its pod and of any client."""
        view, keys = self._after, [pod.key for pod in servers]
        policies = (*view.find(RESTRICTING_EGRESS()), *view.find(JUDGING_EGRESS()))
        runs = {run for key in keys for run in runs_in(view, key.namespace, pod_at(view, key))}
        leaving = (rule for policy in policies for rule in rules_of(view, policy))
        arriving = (rule for run in runs for rule in rules_of_run(view, run))
        for rule, begins in product(_by_port_name(leaving, Side.EGRESS), (True, False)):
            self._note(rule, begins=begins, peers=keys)
        for rule, begins in product(_by_port_name(arriving, Side.INGRESS), (True, False)):
            self._note(rule, begins=begins, subjects=keys)


class _Union:
    """The pods of some sets. Those that no look-up narrows down are tested, and not listed."""

    def __init__(self, after: Draft, ends: set[_End], relabelled: Iterable[Key]) -> None:
        self._after, self._relabelled = after, relabelled
        self._keys = {end for end in ends if isinstance(end, Key)}
        sets = {self._as_pods(end) for end in ends if not isinstance(end, Key)}
        self._narrow = [one for one in sets if one and _is_narrow(one)]
        self.unlisted = [one for one in sets if one and not _is_narrow(one)]

    @cached_property
    def listed(self) -> set[Key]:
        views = (self._after.base, self._after) if self._relabelled else (self._after.base,)
        found = (pod for view, pods in product(views, self._narrow) for pod in pods.members(view))
        return self._keys.union(pod.key for pod in found)

    def __contains__(self, key: Key) -> bool:
        return (
            ALL_PODS in self.unlisted
            or key in self.listed
            or any(
                isinstance(pod := view.at(key), Pod) and pods.holds(view, pod)
                for view, pods in product((self._after.base, self._after), self.unlisted)
            )
        )

    def _as_pods(self, addresses: AddressSet) -> Pods | None:
        """A tenant, or blocks that reach into the pod network, may hold any pod."""
        if isinstance(addresses, Blocks):
            own = merged(map(address_span, cluster_network(self._after).cidrs))
            return ALL_PODS if common(own, merged(map(address_span, addresses.cidrs))) else None
        return addresses if isinstance(addresses, Pods) else ALL_PODS


def _is_narrow(pods: Pods) -> bool:
    return bool(pods.namespace or pods.pods.needed_labels() or pods.namespaces.needed_labels())


def _by_port_name(rules: Iterable[Rule], side: Side) -> Iterator[Rule]:
    return (one for one in rules if one.side is side and any(ports.name for ports in one.ports))


def _named_ports(pod: Pod) -> list[object]:
    return [port for port in pod.ports if port.name]


def pod_at(view: View, key: Key) -> Pod:
    return view.require(Pod, key.name, key.namespace)
