"""The cluster under the lint, with the look-ups that several checks need."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property

from ryu_apps.intent.address_sets import AddressSet, Blocks, Pods, Tenant
from ryu_apps.intent.evaluate import permitted
from ryu_apps.intent.platform import namespace_on, platform_of
from ryu_apps.intent.policy import rules_governing, rules_in
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.intent.services import selected_pods
from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import HOST_PODS, Pod
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.kubernetes.workloads import Workload, workload_of
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID
from ryu_apps.sources.manifests.reader import Manifests
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Key, every
from ryu_apps.state.spans import common


class Scope:
    def __init__(self, cluster: Cluster, manifests: Manifests) -> None:
        self.cluster = cluster
        self.manifests = manifests
        self.platform = platform_of(cluster)
        self._governing: dict[Hashable, list[Rule]] = {}

    @cached_property
    def workloads(self) -> dict[Key, list[Pod]]:
        """The pods that policy can govern, by workload. Of pods with equal labels, only one."""
        distinct: dict[Key, dict[object, Pod]] = {}
        for pod in self.cluster.find(every(Pod)):
            if pod.needs_port:
                distinct.setdefault(workload_of(self.cluster, pod), {}).setdefault(
                    looks_of(pod), pod
                )
        return {key: list(pods.values()) for key, pods in distinct.items()}

    @cached_property
    def written(self) -> dict[Key, Key]:
        """For each workload, the resource of the input that stands for it."""
        found: dict[Key, Key] = {}
        for key, resource in self.manifests.resources.items():
            if isinstance(resource, Pod | Workload):
                top = workload_of(self.cluster, resource)
                found[top] = key if key == top else found.get(top, key)
        return found

    @cached_property
    def policy_rules(self) -> list[Rule]:
        """The rules of the NetworkPolicies that the mode enforces, as the input orders them."""
        order = {key: index for index, key in enumerate(self.manifests.resources)}
        names = (namespace.name for namespace in self.cluster.find(every(Namespace)))
        rules = (rule for name in names for rule in rules_in(self.cluster, name))
        own = (r for r in rules if r.tier is Tier.NAMESPACE and r.source.kind == "NetworkPolicy")
        return sorted(own, key=lambda rule: order[rule.source])

    @cached_property
    def podless_services(self) -> dict[str, list[Service]]:
        """By namespace, those that select no pod of the input. An operator may make their pods."""
        found: dict[str, list[Service]] = {}
        for service in self.cluster.find(every(Service)):
            selects = service.spec.selector and service.spec.type != "ExternalName"
            if selects and not selected_pods(self.cluster, service):
                found.setdefault(service.namespace, []).append(service)
        return found

    def rules_governing(self, pod: Pod, side: Side) -> list[Rule]:
        if (rules := self._governing.get(looks := looks_of(pod))) is None:
            rules = self._governing[looks] = rules_governing(self.cluster, pod)
        return [rule for rule in rules if rule.side is side]

    def members(self, pods: Pods) -> Iterator[Pod]:
        """The input's pods in a set, and then the platform's own that are in it."""
        yield from pods.members(self.cluster)
        platform = filter(None, (self.platform.dns, self.platform.router))
        yield from (pod for pod in platform if self.holds(pods, pod))

    def host_members(self, pods: Pods) -> list[Pod]:
        """The `hostNetwork` pods that a set's selectors match, though no set holds them."""
        return [
            pod for pod in self.cluster.find(HOST_PODS(pods.namespace)) if self.holds(pods, pod)
        ]

    def holds(self, pods: Pods, pod: Pod) -> bool:
        """Whether a set holds a pod, which may be the platform's."""
        return pods.pods.matches(pod.metadata.labels) and self.covers(pods, pod.namespace)

    def covers(self, pods: Pods, name: str) -> bool:
        """Whether a set looks in a namespace, which may be the platform's."""
        if pods.namespace:
            return pods.namespace == name
        namespace = namespace_on(self.cluster, self.platform, name)
        return namespace is not None and pods.namespaces.matches(namespace.metadata.labels)

    def may_hold_operators_pods(self, pods: Pods) -> bool:
        """Whether a set may hold the pods behind a Service, of which only some labels are known."""
        return any(
            may_match(pods.pods, service.spec.selector)
            for namespace, services in self.podless_services.items()
            if self.covers(pods, namespace)
            for service in services
        )

    def admits(
        self, pod: Pod, side: Side, peer: Callable[[AddressSet], bool | None],
        protocol: str, port: int, server: Pod,
    ) -> bool:  # fmt: skip
        """Whether a pod's rules may let a connection through on one side.

        `peer` says whether a set holds the other end, or None if the input does not tell. Doubt
        counts for the connection, so that no finding rests on a guess.
        """

        def applies(rule: Rule) -> bool:
            answers = [peer(one) for one in rule.peers] or [True]
            return any(answers) or (None in answers and rule.action is not Decision.DENY)

        rules = filter(applies, self.rules_governing(pod, side))
        return bool(common(permitted(rules, protocol, server), [(port, port)]))

    def is_in(self, addresses: AddressSet, pod: Pod) -> bool | None:
        """Whether a set holds one of the platform's pods, whose address is unknown."""
        if isinstance(addresses, Tenant):
            return True if addresses.vnid == GLOBAL_VNID else None
        return None if isinstance(addresses, Blocks) else self.holds(addresses, pod)


def looks_of(pod: Pod) -> Hashable:
    """All that a selector can tell of a pod."""
    return pod.namespace, frozenset(pod.metadata.labels.items())


def may_match(selector: Selector, known: Mapping[str, str]) -> bool:
    """Whether a selector asks about some of the known labels, and none of those fails it."""
    asked = [key for key in selector.keys if key in known]
    return selector.selects_all or (bool(asked) and part_about(selector, *asked).matches(known))


def part_about(selector: Selector, *keys: str) -> Selector:
    """What a selector asks of some labels."""
    return Selector(
        match_labels={key: value for key, value in selector.match_labels.items() if key in keys},
        match_expressions=tuple(one for one in selector.match_expressions if one.key in keys),
    )
