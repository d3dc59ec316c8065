"""Proves that two versions of a cluster allow the same connections, or finds those that differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ryu_apps.intent.classes import Class, Classifier
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.state.addresses import MULTICAST
from ryu_apps.state.cluster import View
from ryu_apps.state.spans import EVERY_ADDRESS, Span, address_span, cidrs, pieces, without

_Judge = Callable[[Class, Class, str], list[Span]]


class Difference(NamedTuple):
    client: str
    server: str
    opens: bool
    """Whether the second version allows what the first does not, or the other way round."""


class _End(NamedTuple):
    """Pods or addresses that are in one class in each version."""

    name: str
    before: Class
    after: Class


def differences(
    before: View, after: View, pods: Sequence[Pod], addresses: Iterable[str] = ()
) -> list[Difference]:
    """Compare every port between some pods, the outside, and further addresses.

    Each side of a connection is compared by itself, so a rule may not move from one to the other.
    That way a pod is judged only against the ends that its rules name, and one end that they do
    not, rather than against every other pod.
    """
    namespaces = {pod.namespace for pod in pods}
    classifiers = Classifier(before, namespaces), Classifier(after, namespaces)
    inside, outside = _pod_ends(*classifiers, pods), list(_outside_ends(before, *classifiers))
    others = [_address_end(*classifiers, [address_span(one)]) for one in addresses]
    holders: dict[tuple[int, int], list[_End]] = defaultdict(list)
    for end in inside:
        for version, one in enumerate((end.before, end.after)):
            for number in one.sets:
                holders[version, number].append(end)

    evaluator, found = Evaluator(), set[Difference]()
    for subject in inside:
        named = {
            end
            for version, one in enumerate((subject.before, subject.after))
            for number in one.named_sets
            for end in holders[version, number]
        }
        # Only their named ports can tell the servers that no rule names apart.
        unnamed = next(([end] for end in inside if end not in named), [])
        if any(ports.name for rule, _ in subject.after.rules for ports in rule.ports):
            unnamed = inside
        for peer in (*named, *unnamed):
            found.update(_compare(evaluator.leaving, subject, peer))
        for peer in (*named, *unnamed, *outside, *others):
            found.update(_compare(evaluator.arriving, peer, subject))
        for peer in outside:
            found.update(_compare(evaluator.between, subject, peer))
    return sorted(found)


def _compare(judge: _Judge, client: _End, server: _End) -> Iterator[Difference]:
    for protocol in (*PORTED_PROTOCOLS, "ICMP"):
        was = judge(client.before, server.before, protocol)
        now = judge(client.after, server.after, protocol)
        for opens, more, fewer in ((True, now, was), (False, was, now)) if was != now else ():
            if list(without(more, fewer)):
                yield Difference(client.name, server.name, opens)


def _pod_ends(before: Classifier, after: Classifier, pods: Sequence[Pod]) -> list[_End]:
    was, now = (
        {pod.key: one for one in classifier.classify(pods) for pod in one.pods}
        for classifier in (before, after)
    )
    pairs = {(was[pod.key], now[pod.key]): f"pods of {pod.namespace}" for pod in pods}
    return [_End(name, *pair) for pair, name in pairs.items()]


def _outside_ends(view: View, before: Classifier, after: Classifier) -> Iterator[_End]:
    network = cluster_network(view)
    own = list(map(address_span, (*network.cidrs, network.service_network, MULTICAST)))
    alike: dict[tuple[frozenset[int], ...], list[Span]] = defaultdict(list)
    for piece in pieces(EVERY_ADDRESS, [*before.coverage.pieces, *after.coverage.pieces]):
        for span in without([piece], own):
            alike[before.coverage.at(span[0]), after.coverage.at(span[0])].append(span)
    return (_address_end(before, after, spans) for spans in alike.values())


def _address_end(before: Classifier, after: Classifier, spans: list[Span]) -> _End:
    first, *rest = cidrs(spans)
    name = f"{first} and {len(rest)} more ranges" if rest else first
    return _End(name, before.outside_at(spans[0][0]), after.outside_at(spans[0][0]))
