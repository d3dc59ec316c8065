"""Nodes that leave the cluster, and what becomes of their pods and logical ports."""

from __future__ import annotations

from collections.abc import Collection

from msgspec.structs import replace

from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.owners import owner_keys
from ryu_apps.resources.kubernetes.pods import Pod, PodStatus, pods_on
from ryu_apps.resources.kubernetes.workloads import DaemonSet, Workload
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.ovn.ports import PORTS_ON, LogicalPort
from ryu_apps.resources.ovn.routers import GATEWAYS_ON, LogicalRouter
from ryu_apps.sources.admission.write import Write, in_use
from ryu_apps.sources.simulator.nodes import FIRST_NODES
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import Resource


def delete(write: Write, either: Resource) -> None:
    if residents := _residents(write.draft, either.name):
        raise in_use(either, residents)
    _evict(write, either.name)


def drain(write: Write, named: Collection[str]) -> list[str]:
    """Evict the nodes that the input has dropped. Returns those that must stay, as implied ones."""
    lost = [found for found in write.removed.values() if isinstance(found, Node | HostSubnet)]
    if not lost or not (write.input or write.starting):
        return []
    were_declared = {found.name for found in lost if not is_implied(found)}
    others_declared = any(isinstance(found, Node | HostSubnet) for found in write.input.values())
    pinned = {pod.key for pod in write.given(Pod) if pod.node}
    pinned |= {port.key for port in write.given(LogicalPort) if port.spec.node}
    pinned |= {router.key for router in write.given(LogicalRouter)}
    staying = []
    for name in dict.fromkeys(found.name for found in lost):
        twin = write.draft.get(Node, name) or write.draft.get(HostSubnet, name)
        left = [one for one in _residents(write.draft, name) if one.key not in pinned]
        if name in named or (twin and (twin.key in write.input or not is_implied(twin))):
            stays = True
        elif name in were_declared:
            movable = others_declared and all(_may_move(write, one, name) for one in left)
            stays = bool(left) and not movable
            if stays:
                write.notice("nodes that are no longer declared stay, for what is on them", name)
        else:
            stays = bool(left) or (name in FIRST_NODES and not others_declared)
        if stays:
            staying.append(name)
        else:
            _evict(write, name)
    return staying


def _residents(view: View, node: str) -> list[Resource]:
    pods = (pod for pod in pods_on(view, node) if not _is_daemon(pod))
    return [*pods, *view.find(PORTS_ON(node)), *view.find(GATEWAYS_ON(node))]


def _is_daemon(pod: Pod) -> bool:
    """A DaemonSet's pod comes and goes with its node."""
    return any(key.kind == DaemonSet.__name__ for key in owner_keys(pod))


def _may_move(write: Write, resident: Resource, node: str) -> bool:
    """Whether the input has it, and does not ask for the node that it is on."""
    for key in (resident.key, *owner_keys(resident)):
        match write.input.get(key):
            case Pod(spec=spec):
                return spec.node_name != node
            case LogicalPort() as port:
                return port.spec.node != node
            case Workload() as workload:
                return workload.pods.template.spec.node_name != node
    return False


def _evict(write: Write, name: str) -> None:
    draft = write.draft
    for pod in pods_on(draft, name):
        if _is_daemon(pod):
            write.remove(pod)
        else:
            spec = replace(pod.spec, node_name="")
            status = PodStatus(phase=pod.status.phase, conditions=pod.status.conditions)
            write.give_again([replace(pod, spec=spec, status=status)])
            write.notice("moved from nodes that are gone", pod.key)
    for port in draft.find(PORTS_ON(name)):
        device = "" if port.spec.parent else port.spec.port
        write.give_again([replace(port, spec=replace(port.spec, node="", port=device))])
        write.notice("moved from nodes that are gone", port.key)
    for half in filter(None, (draft.get(Node, name), draft.get(HostSubnet, name))):
        write.remove(half)
