"""Compiles the elements that are the same on every node once, for all of the agents.

Nearly all of a large cluster's elements are Services' backends, which every node holds alike.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakSet

from ryu_apps.openflow.flow import Owned
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.netfilter.elements import OnNode
from ryu_apps.pipelines.netfilter.rules import node_elements, shared_elements
from ryu_apps.state.cluster import Cluster, Delta
from ryu_apps.state.resource import Key

_Updates = dict[Hashable, Owned[Any] | None]
_EVERY_NODE = ""


class SharedElements:
    """Must hear of every change, for as long as any `AgentCompiler` draws on it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.compiler = Compiler(shared_elements, cluster, _EVERY_NODE)
        self.is_settled = False
        self.by_node: dict[str, dict[Hashable, Owned[Any]]] = defaultdict(dict)
        self.followers: WeakSet[AgentCompiler] = WeakSet()
        self._withheld: set[Key] = set()

    def notice(self, delta: Delta) -> None:
        self.compiler.notice(delta)
        self.is_settled = False

    def settle(self, pause: Callable[[], object]) -> None:
        """Catch up with the cluster, and hand each follower what has changed for its node."""

        def pause_between_parts() -> None:
            """A whole cluster's elements, resolved at once, would keep everybody waiting."""
            self._hand_out(self.compiler.resolve())
            pause()

        self._hand_out(self.compiler.settle(pause_between_parts))
        if (failed := set(self.compiler.errors())) != self._withheld:
            self._withheld = failed
            self.compiler.withhold(failed)
            self._hand_out(self.compiler.resolve())
        self.is_settled = True

    def _hand_out(self, updates: _Updates) -> None:
        changed: dict[str, _Updates] = defaultdict(dict)
        for slot, owned in updates.items():
            node = _EVERY_NODE
            if isinstance(slot, OnNode):
                owned = owned and Owned(owned.owner, slot.element)
                node, slot = slot.node, slot.element.slot
            changed[node][slot] = owned
            if owned:
                self.by_node[node][slot] = owned
            else:
                self.by_node[node].pop(slot, None)
        for follower in self.followers if changed else ():
            follower.inherited.update(changed[_EVERY_NODE])
            follower.inherited.update(changed[follower.node])


class AgentCompiler(Compiler):
    """Compiles one node's own elements into `output`. `settle` tells of the shared ones too."""

    def __init__(self, shared: SharedElements, node: str) -> None:
        super().__init__(node_elements, shared.cluster, node)
        self.shared, self.node = shared, node
        self._layers = shared.by_node[_EVERY_NODE], shared.by_node[node], self.output
        self.inherited: _Updates = {**self.elements()}
        """The shared elements that have changed since the last `settle`."""
        shared.followers.add(self)

    def settle(self, pause: Callable[[], object] = lambda: None) -> _Updates:
        self.shared.compiler.tolerates_errors = self.tolerates_errors
        own = super().settle(pause)
        while not self.shared.is_settled:  # a pause in either may let the cluster move on
            self.shared.settle(pause)
            own |= super().settle(pause)
        updates, self.inherited = self.inherited | own, {}
        # What one compiler gives up, the other may have taken, as when a traffic policy changes.
        for slot in [slot for slot, owned in updates.items() if not owned]:
            updates[slot] = self.output.get(slot) or self._layers[0].get(slot)
        return updates

    @property
    def is_stale(self) -> bool:
        return super().is_stale or bool(self.inherited) or self.shared.compiler.is_stale

    def elements(self) -> dict[Hashable, Owned[Any]]:
        """All that the node should hold, by slot."""
        everywhere, here, own = self._layers
        return everywhere | here | own

    def size(self) -> int:
        return sum(map(len, self._layers))

    def errors(self) -> dict[Key, Exception]:
        return self.shared.compiler.errors() | super().errors()
