"""Settles what only a live cluster's export holds: objects caught twice, or on their way out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from ryu_apps.resources.kubernetes.owners import owner_keys
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission.write import some
from ryu_apps.state.resource import Key, Resource

T = TypeVar("T")


class Stamp(NamedTuple):
    """What the API server wrote on an object."""

    uid: str = ""
    version: int = 0
    terminating: bool = False

    def is_of_one_object_with(self, other: Stamp) -> bool:
        return bool(self.uid) and self.uid == other.uid and self.version != other.version


UNSTAMPED = Stamp()


def stamp(item: dict[str, Any]) -> Stamp:
    metadata = item.get("metadata")
    if not isinstance(metadata, dict):
        return UNSTAMPED
    version, terminating = metadata.get("resourceVersion"), metadata.get("deletionTimestamp")
    if not version and not terminating:
        return UNSTAMPED
    number = int(text) if (text := str(version)).isdecimal() and len(text) < 21 else 0
    return Stamp(str(metadata.get("uid") or ""), number, bool(terminating))


def settle_addresses(resources: dict[Key, Resource], stamps: Mapping[Key, Stamp]) -> Iterator[str]:
    """Leave an address that several pods report to the newest, and yield notices.

    A pod's status keeps its address after the node has given that to another.
    """
    holders: dict[str, list[Pod]] = {}
    for pod in resources.values():
        if isinstance(pod, Pod) and pod.ip and pod.status.phase and pod.needs_port:
            holders.setdefault(pod.ip, []).append(pod)
    gone, displaced = [], []
    for pods in (pods for pods in holders.values() if pods[1:]):
        ranks = {pod.key: stamps.get(pod.key, UNSTAMPED) for pod in pods}
        pods.sort(key=lambda pod: (ranks[pod.key].terminating, -ranks[pod.key].version))
        for pod in pods[1:]:
            if ranks[pod.key].terminating:
                gone.append(resources.pop(pod.key).key)
            else:
                displaced.append(pod.key)
                resources[pod.key] = replace(pod, status=replace(pod.status, pod_ip=""))
    if gone:
        yield f"passed over, as they are terminating and another pod has their podIP: {some(gone)}"
    if displaced:
        yield f"given fresh addresses, as another pod has their podIP: {some(displaced)}"


def unsupplied(
    stand_ins: list[tuple[Resource, T]], resources: Mapping[Key, Resource]
) -> Iterator[tuple[Resource, T]]:
    """The ReplicaSets of those custom workloads whose own pods the input lacks, with free names.

    Each must be in `resources` before the next is asked for.
    """
    if not stand_ins:
        return
    owners = {key for resource in resources.values() for key in owner_keys(resource)}
    absent = owners - resources.keys()
    seen = set()
    for resource, note in stand_ins:
        owner, namespace = owner_keys(resource)[0], resource.namespace
        # Pods name only the owner between: a Rollout's ReplicaSet, a machine's instance.
        between = {
            Key(kind, namespace, owner.name) for kind in ("Deployment", "VirtualMachineInstance")
        }
        if owner in owners or between & absent or (text := repr(resource)) in seen:
            continue
        seen.add(text)
        names = (f"{owner.name}-{owner.kind.lower()}-{n}" if n else owner.name for n in count())
        name = next(name for name in names if Key("ReplicaSet", namespace, name) not in resources)
        yield replace(resource, metadata=replace(resource.metadata, name=name)), note
