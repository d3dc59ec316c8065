"""Turns a live cluster's objects into our cluster, whatever they hold and in whatever order.

It is to the API server what admission is to files, except that it refuses nothing: an object that
is bad, or that conflicts with an earlier one, is closed alone and has a problem to its name.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial

from msgspec.structs import replace

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.kinds import GROUPS, KINDS
from ryu_apps.resources import fields
from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod, pods_on
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.kubernetes.workloads import Workload
from ryu_apps.resources.openshift.cluster_network import (
    DEFAULT_NETWORK,
    ClusterNetwork,
    cluster_network,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission import egress_ips
from ryu_apps.sources.admission.cluster_network import completed
from ryu_apps.sources.admission.ranges import as_told, inferred
from ryu_apps.sources.admission.write import Write
from ryu_apps.sources.kubernetes.facts import OWNER_KINDS, Facts
from ryu_apps.sources.kubernetes.nodes import settle_node
from ryu_apps.sources.kubernetes.objects import Observed
from ryu_apps.sources.kubernetes.pods import settle_pod
from ryu_apps.sources.kubernetes.tenants import settle_tenant
from ryu_apps.state.addresses import contains
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key, Resource

_RECORD_KINDS = {owner: record for record, owner in OWNER_KINDS.items()}
_FIRST = ("Node", "HostSubnet", "Namespace", "UserDefinedNetwork", "ClusterUserDefinedNetwork")
_ORDER = tuple(dict.fromkeys((*_FIRST, "NetNamespace", *KINDS)))
"""Each kind may rely on those before it."""
_ADMITS = {one.kind.__name__: group.admit for group in GROUPS for one in group.kinds}

_Stale = defaultdict[str, set[Key]]
"""By kind, the keys that are yet to be settled."""


class Projection:
    def __init__(self) -> None:
        self.facts = Facts()
        self.problems: dict[Key, str] = {}
        """Why each of these objects does not have its effect."""
        self._waiting: set[Key] = set()
        """Those that lack what another object may bring or free. Every write tries them again."""
        self._blocks: set[str] = set()
        """The /16 networks that the ranges of a cluster that is not ours were inferred from."""

    def apply(
        self, draft: Draft, news: Mapping[Key, Observed | None], again: Iterable[Key]
    ) -> dict[Key, list[str]]:
        """Take in changed objects, and settle some others `again`.

        Returns the keys that it has settled, each with what the object's owner should be told.
        """
        objects = self.facts.objects
        for key, one in news.items():
            if one:
                objects[key] = one
            else:
                objects.pop(key, None)
        keys, self._waiting = {*news, *again, *self._waiting}, set()
        told: dict[Key, list[str]] = {}
        before = draft.at(DEFAULT_NETWORK.key)
        if DEFAULT_NETWORK.key in keys or self._has_new_ranges(news.values()) or not before:
            self._try(draft, DEFAULT_NETWORK.key, self._settle_network, told)
        if draft.at(DEFAULT_NETWORK.key) != before:
            keys.update(objects)
        stale: _Stale = defaultdict(set)
        for key in keys:
            self._note(stale, key)
        pod_address = cache(self._pod_addresses)
        for kind in (kind for kind in _ORDER if kind != ClusterNetwork.__name__):
            while batch := stale.pop(kind, None):
                # What is gone makes room first. Then the older object wins any conflict.
                for key in sorted(batch, key=self._seniority):
                    self._try(draft, key, partial(self._settle, key, stale, pod_address), told)
        egress_ips.assign(draft)
        return told

    def _note(self, stale: _Stale, key: Key) -> None:
        stale[key.kind].add(key)
        if record := _RECORD_KINDS.get(key.kind):
            stale[record].add(Key(record, "", key.name))
        elif key.kind == "UserDefinedNetwork":
            stale["NetNamespace"].add(Key("NetNamespace", "", key.namespace))
        elif key.kind == "ClusterUserDefinedNetwork":
            names = (one.name for one in self.facts.objects if one.kind == "Namespace")
            stale["NetNamespace"].update(Key("NetNamespace", "", name) for name in names)

    def _seniority(self, key: Key) -> tuple[str, Key]:
        if one := self.facts.objects.get(key):
            return one.created, key
        owner = self.facts.owner_of(key) if key.kind in OWNER_KINDS else None
        return f"unrecorded {owner.created}" if owner else "", key

    def _try(
        self, draft: Draft, key: Key, settle: Callable[[Write], None], told: dict[Key, list[str]]
    ) -> None:
        one = self.facts.objects.get(key)
        problem, write = one.problem if one else "", Write(draft, (), {}, {})
        try:
            settle(write)
        except NotFoundError:
            self._waiting.add(key)
        except (ConflictError, InvalidError) as error:
            problem = str(error).removeprefix(f"{key}: ")
            if isinstance(error, ConflictError):
                self._waiting.add(key)
        write.finish()
        told[key], draft.notices = [*filter(None, [problem]), *draft.notices], []
        if problem:
            self.problems[key] = problem
        else:
            self.problems.pop(key, None)

    def _settle(
        self, key: Key, stale: _Stale, pod_addresses: Callable[[], dict[str, str]], write: Write
    ) -> None:
        draft, facts = write.draft, self.facts
        resource = one.resource if (one := facts.objects.get(key)) else None
        if key.kind == HostSubnet.__name__:
            old = draft.at(key)
            try:
                stale[key.kind].update(
                    settle_node(
                        write, facts, key, lambda node: pod_addresses().get(node, "0.0.0.0")
                    )
                )
            finally:
                if draft.at(key) != old:
                    stale["Pod"].update(pod.key for pod in pods_on(draft, key.name))
        elif key.kind == "NetNamespace":
            settle_tenant(write, facts, key)
        elif not resource:
            draft.delete(key)
        elif isinstance(resource, Pod):
            stale[key.kind].update(settle_pod(draft, facts, key, resource))
        elif key.kind in _RECORD_KINDS or isinstance(resource, Workload):
            draft.put(resource)
        else:
            self._admit(write, key, resource)

    def _admit(self, write: Write, key: Key, resource: Resource) -> None:
        """Services, policies and routes are admitted as those of files are, but one at a time."""
        try:
            network = write.network.service_network
            ip = resource.ip if isinstance(resource, Service) else ""
            if ip and not (fields.is_address(ip) and contains(network, ip)):
                raise InvalidError(f"spec.clusterIP: {ip} is not in {network}")
            write.give(resource)
            _ADMITS[key.kind](write)
        except (ConflictError, InvalidError, NotFoundError) as error:
            write.draft.delete(key)
            effect = "NOT enforced" if resource.restricts else "closed"
            raise type(error)(f"{error}; it is {effect}") from None

    def _settle_network(self, write: Write) -> None:
        """A ClusterNetwork that is bad, or is deleted from our own cluster, changes nothing."""
        one, present = self.facts.objects.get(DEFAULT_NETWORK.key), cluster_network(write.draft)
        if self.facts.first_network and is_implied(present):
            write.draft.put(self.facts.first_network)
            write.old_network = self.facts.first_network
        if one and isinstance(one.resource, ClusterNetwork):
            write.draft.put(completed(write, one.resource))
        elif not one and not self.facts.is_ours:
            known = {key: it.resource for key, it in self.facts.objects.items() if it.resource}
            pods = inferred(DEFAULT_NETWORK, known.values()).cidrs
            network = as_told(known, pods, None)[DEFAULT_NETWORK.key]
            write.draft.put(replace(network, metadata=DEFAULT_NETWORK.metadata))

    def _has_new_ranges(self, news: Iterable[Observed | None]) -> bool:
        if self.facts.is_ours:
            return False
        blocks = {_address_of(one.resource).rsplit(".", 2)[0] for one in news if one}
        self._blocks, known = self._blocks | blocks, self._blocks
        return not blocks <= known

    def _pod_addresses(self) -> dict[str, str]:
        pods = (one.resource for one in self.facts.objects.values())
        return {
            pod.node: pod.ip
            for pod in pods
            if isinstance(pod, Pod) and pod.needs_port and fields.is_address(pod.ip)
        }


def _address_of(resource: Resource | None) -> str:
    if isinstance(resource, Node):
        address = resource.spec.pod_cidr
    else:
        address = resource.ip if isinstance(resource, Pod | Service) else ""
    return address if "." in address else ""
