"""Nodes that leave the cluster, and what becomes of their pods."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from ryu_apps.model.cluster import View
from ryu_apps.model.implied import is_implied
from ryu_apps.model.nodes import FIRST_NODES, HostSubnet, Node
from ryu_apps.model.owners import owner_keys
from ryu_apps.model.pods import Pod, PodStatus, pods_on
from ryu_apps.model.resource import Resource
from ryu_apps.model.rules.write import Write, in_use
from ryu_apps.model.workloads import DaemonSet, Workload


def delete(write: Write, either: Resource) -> None:
    if pods := _residents(write.draft, either.name):
        raise in_use(either, pods)
    _evict(write, either.name)


def see_off(write: Write, named: Collection[str]) -> list[str]:
    """Evict the nodes that the input has dropped. Returns those that must stay, as implied ones."""
    lost = [found for found in write.removed.values() if isinstance(found, Node | HostSubnet)]
    if not lost or not (write.input or write.starting):
        return []
    were_declared = {found.name for found in lost if not is_implied(found)}
    others_declared = any(isinstance(found, Node | HostSubnet) for found in write.input.values())
    pinned = {pod.key for pod in write.given(Pod) if pod.node}
    staying = []
    for name in dict.fromkeys(found.name for found in lost):
        twin = write.draft.get(Node, name) or write.draft.get(HostSubnet, name)
        pods = [pod for pod in _residents(write.draft, name) if pod.key not in pinned]
        if name in named or (twin and (twin.key in write.input or not is_implied(twin))):
            stays = True
        elif name in were_declared:
            stays = bool(pods) and not (others_declared and all(_may_move(write, p) for p in pods))
            if stays:
                write.notice("nodes that are no longer declared stay, for their pods", name)
        else:
            stays = bool(pods) or (name in FIRST_NODES and not others_declared)
        if stays:
            staying.append(name)
        else:
            _evict(write, name)
    return staying


def _residents(view: View, node: str) -> list[Pod]:
    return [pod for pod in pods_on(view, node) if not _is_daemon(pod)]


def _is_daemon(pod: Pod) -> bool:
    """A DaemonSet's pod comes and goes with its node."""
    return any(key.kind == DaemonSet.__name__ for key in owner_keys(pod))


def _may_move(write: Write, pod: Pod) -> bool:
    """Whether the input has this pod, and does not ask for the node that it is on."""
    for key in (pod.key, *owner_keys(pod)):
        match write.input.get(key):
            case Pod(spec=spec):
                return spec.node_name != pod.node
            case Workload() as workload:
                return workload.pods.template.spec.node_name != pod.node
    return False


def _evict(write: Write, name: str) -> None:
    draft = write.draft
    for pod in pods_on(draft, name):
        if _is_daemon(pod):
            write.remove(pod)
        else:
            spec, status = replace(pod.spec, node_name=""), PodStatus(phase=pod.status.phase)
            write.give_again([replace(pod, spec=spec, status=status)])
            write.notice("moved from nodes that are gone", pod.key)
    for half in filter(None, (draft.get(Node, name), draft.get(HostSubnet, name))):
        write.remove(half)
