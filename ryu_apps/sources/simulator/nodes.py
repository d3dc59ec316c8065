"""Invents nodes for a cluster that declares none: enough for its pods and logical ports."""

from __future__ import annotations

from itertools import count, islice

from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import DaemonSet, Workload
from ryu_apps.resources.openshift.host_subnets import (
    HostSubnet,
)
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.sources.admission.write import Write
from ryu_apps.state.resource import (
    every,
)

PODS_PER_NODE = 250
"""With no nodes declared, there is one for each so many pods. It is OpenShift's own limit."""
MAX_ADDED_NODES = 5000


def first_nodes(write: Write) -> tuple[str, ...]:
    if write.draft.count(every(HostSubnet)):
        return ()
    wanted = (
        isinstance(r, Pod | LogicalSwitch | LogicalPort)
        or (isinstance(r, Workload) and (r.replicas or not write.draft.at(r.key)))
        for r in write.all_given()
    )
    return FIRST_NODES if any(wanted) else ()


def further_nodes(write: Write) -> list[str]:
    """Names for as many more nodes as the pods and logical ports to be placed need."""
    draft = write.draft
    wanted = max(_nodes_for_pods(write), _nodes_for_ports(write))
    needed = min(wanted, write.network.subnet_count, MAX_ADDED_NODES)
    free = (name for n in count(1) if not draft.get(HostSubnet, name := f"node-{n}"))
    return list(islice(free, max(0, needed - draft.count(every(HostSubnet)))))


def _nodes_for_ports(write: Write) -> int:
    new = [port.spec for port in write.given(LogicalPort) if not write.draft.at(port.key)]
    if all(spec.node or spec.parent for spec in new):
        return 0
    return -(-(write.draft.count(every(LogicalPort)) + len(new)) // PODS_PER_NODE)


def _nodes_for_pods(write: Write) -> int:
    draft, placed, unplaced, daemons = write.draft, 0, 0, 0
    for resource in write.all_given():
        if isinstance(resource, Pod) and not draft.at(resource.key):
            placed += bool(resource.node)
            unplaced += not resource.node
        elif isinstance(resource, Workload) and resource.key not in write.supplied:
            old = draft.at(resource.key)
            unplaced += resource.replicas - (old.replicas if isinstance(old, Workload) else 0)
            daemons += isinstance(resource, DaemonSet) and not old
    if unplaced <= 0:
        return 0
    nodes, running = draft.count(every(HostSubnet)), draft.count(every(DaemonSet))
    pods = draft.count(every(Pod)) - nodes * running + placed + unplaced
    room = max(1, min(PODS_PER_NODE, write.network.smallest_room) - running - daemons)
    return -(-pods // room)


FIRST_NODES = ("node-1", "node-2")
"""The nodes of a cluster that declares none."""
