"""Address sets: the subjects and peers of rules. Rules that name equal sets share one."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from ryu_apps.resources.kubernetes.namespaces import Namespace
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.selectors import Selector
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import View

EVERYTHING = Selector()


class Pods(Struct, frozen=True, cache_hash=True):
    """The pods that a selector chooses: in one namespace, or else in all that another chooses."""

    namespace: str = ""
    pods: Selector = EVERYTHING
    namespaces: Selector = EVERYTHING

    def holds(self, view: View, pod: Pod) -> bool:
        return self.pods.matches(pod.metadata.labels) and self.covers(view, pod.namespace)

    def covers(self, view: View, namespace: str) -> bool:
        """Whether it looks for pods in a namespace. No selector chooses a missing one."""
        if self.namespace or self.namespaces.selects_all:
            return self.namespace in ("", namespace)
        found = view.get(Namespace, namespace)
        return found is not None and self.namespaces.matches(found.metadata.labels)

    def members(self, view: View) -> Iterator[Pod]:
        homes = [self.namespace]
        if not self.namespace and self.searches_by_namespace:
            homes = [
                one.name for at in self.namespaces.namespace_lookups() for one in view.find(at)
            ]
        lookups = (lookup for home in homes for lookup in self.pods.pod_lookups(home, view))
        return (pod for lookup in lookups for pod in view.find(lookup) if self.holds(view, pod))

    @property
    def searches_by_namespace(self) -> bool:
        """Whether its members are found sooner by their namespaces than by their own labels."""
        return bool(self.namespaces.needed_labels()) or not self.pods.needed_labels()


class Blocks(Struct, frozen=True, cache_hash=True):
    """IPv4 CIDRs. They match by address, so they hold pods too."""

    cidrs: tuple[str, ...]

    def holds(self, address: str) -> bool:
        return any(contains(cidr, address) for cidr in self.cidrs)


class Tenant(Struct, frozen=True):
    """Whatever sends with a VNID. VNID 0 holds nodes and the outside as well as global pods."""

    vnid: int


AddressSet = Pods | Blocks | Tenant
ALL_PODS = Pods()
