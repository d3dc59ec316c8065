"""Chooses a node for a pod: the least loaded of those that may run it."""

from __future__ import annotations

from collections import Counter
from heapq import heapify, heappop, heapreplace

from ryu_apps.resources.implied import is_implied
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import PODS_IN, Pod
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission.write import Write, some
from ryu_apps.state.pools import host_numbers
from ryu_apps.state.resource import every

HOSTNAME_LABEL = "kubernetes.io/hostname"

# Every kubelet sets these, and nobody writes them into a Node by hand.
_USUAL_LABELS = {
    f"{prefix}kubernetes.io/{key}": value
    for prefix in ("", "beta.")
    for key, value in (("os", "linux"), ("arch", "amd64"))
}


def in_order(name: str) -> tuple[int, str]:
    """Sorts node-9 before node-10."""
    return len(name), name


def suits(node: Node, selector: dict[str, str]) -> bool:
    """Whether a node meets a `nodeSelector`. An implied one stands for a node of any labels."""
    if not selector:
        return True
    if is_implied(node):
        return selector.get(HOSTNAME_LABEL, node.name) == node.name
    labels = _USUAL_LABELS | {HOSTNAME_LABEL: node.name} | node.metadata.labels
    return selector.items() <= labels.items()


class Placement:
    """Places the pods of one write. Each must be in the draft before the next is placed."""

    def __init__(self, write: Write) -> None:
        self._write = write
        self._portless: Counter[str] = Counter()
        self._queues: dict[frozenset[tuple[str, str]], list[tuple[int, int, str]]] = {}

    def node_for(self, pod: Pod) -> str:
        queue = self._queue(pod.spec.node_selector)
        # An export holds pods that never found a node, and pods for nodes that it leaves out.
        if not queue and (pod.status.phase or not self._any_labels()):
            self._write.notice("placed though no node meets their nodeSelector", pod.key)
            queue = self._queue({})
        while queue:
            load, length, name = queue[0]
            if load != (now := self._load(name)):
                heapreplace(queue, (now, length, name))
            elif not pod.needs_port:
                self._portless[name] += 1
                return name
            elif self._has_room(name):
                return name
            else:
                heappop(queue)
        raise self._write.conflict(pod, self._why_not(pod))

    def _queue(self, selector: dict[str, str]) -> list[tuple[int, int, str]]:
        if (key := frozenset(selector.items())) not in self._queues:
            names = (node.name for node in self._nodes(selector) if not node.spec.unschedulable)
            self._queues[key] = [(self._load(name), *in_order(name)) for name in names]
            heapify(self._queues[key])
        return self._queues[key]

    def _nodes(self, selector: dict[str, str]) -> list[Node]:
        return [node for node in self._write.draft.find(every(Node)) if suits(node, selector)]

    def _any_labels(self) -> bool:
        return not all(map(is_implied, self._write.draft.find(every(Node))))

    def _load(self, name: str) -> int:
        return self._write.draft.count(PODS_IN(name, "")) + self._portless.get(name, 0)

    def _has_room(self, name: str) -> bool:
        draft = self._write.draft
        room = len(host_numbers(draft.require(HostSubnet, name).subnet, skip=1))
        return draft.count(PODS_IN(name, "")) < room

    def _why_not(self, pod: Pod) -> str:
        selector = pod.spec.node_selector
        if not (nodes := self._nodes(selector)):
            labels = ", ".join(f"{key}={value}" for key, value in selector.items())
            return f"spec.nodeSelector: no node has {labels}"
        reasons = [
            f"{node.key} is unschedulable"
            if node.spec.unschedulable
            else f"{self._write.draft.require(HostSubnet, node.name).subnet} of {node.key} is full"
            for node in sorted(nodes, key=lambda node: node.name)
        ]
        return f"no node can take it: {some(reasons)}"
