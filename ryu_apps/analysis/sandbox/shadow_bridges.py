"""Copies of nodes' bridges in the sandbox, made on demand and kept in step with the cluster."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ryu_apps.analysis.sandbox.ofproto import Output, Visit, Walk, read_walk
from ryu_apps.analysis.sandbox.overlay import NO_OVERLAY, Overlay
from ryu_apps.analysis.sandbox.relevant_endpoints import RelevantCompiler
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import UnavailableError
from ryu_apps.openflow.actions import resubmit
from ryu_apps.openflow.channel import Channel, SocketChannel
from ryu_apps.openflow.fields import ARP_SPA, ARP_TPA, IP_DST, IP_SRC
from ryu_apps.openflow.flow import Flow, Owned, cookie
from ryu_apps.openflow.match import match
from ryu_apps.openflow.messages import ALL_GROUPS, delete_group
from ryu_apps.openflow.replies import Port
from ryu_apps.openflow.sync import Sync, Updates
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler, Site
from ryu_apps.pipelines.compiler import Output as Emitted
from ryu_apps.pipelines.ovn.tables import Switch, Table
from ryu_apps.pipelines.pipeline import Pipeline
from ryu_apps.state.addresses import ip_text
from ryu_apps.state.cluster import Change, Cluster, Delta
from ryu_apps.state.resource import AT_ADDRESS, Resource

MAX_SHADOWS = 64
MAX_FLOWS = 400_000
"""In all the shadows together, before one more is made."""
MAX_BACKLOG = 20_000
"""A shadow that nobody has used for so many changes is given up, since its backlog is memory."""
ENTRIES = (Switch.IN_STATEFUL, Table.AFTER_CONNTRACK, Table.REMOTE_OUTPUT)
"""Where a trace can begin besides table 0: once a backend, a connection or a next hop is found."""

Ports = Mapping[str, Port] | None
_Mark = tuple[int, int | None, int]
"""What a trace tells of a flow: its table, priority and cookie."""


class BridgeTrace(NamedTuple):
    """A packet's way through one bridge."""

    visits: list[tuple[Visit, list[Owned[Flow]]]]
    """Each with the flow that matched: once for every owner of a drop, else once."""
    outputs: list[Output]
    failure: str
    met_foreign: bool = False
    """Whether any flow that matched is an app's, or was made by hand."""


class _Bridge(Channel):
    """A bridge in the sandbox. OVS drops an idle connection, so a load may need a new one."""

    def __init__(self, sandbox: Sandbox, name: str) -> None:
        self.name, self._path = name, sandbox.management_socket(name)
        self._line, self._sync = SocketChannel(self._path), Sync(self, bundles=False)

    def connected(self) -> Sync:
        if not self._line.is_quiet:
            self.close()
            self._line = SocketChannel(self._path)
        return self._sync

    def close(self) -> None:
        self._line.close()

    def send(self, data: bytes) -> None:
        self._line.send(data)

    def receive(self) -> bytes:
        return self._line.receive()


class _ShadowBridge:
    """One node's flows, on one of the sandbox's bridges. It needs no ports: see `Walk.outputs`."""

    def __init__(
        self, pipeline: Pipeline, compiler: Compiler, bridge: _Bridge, *, assumes_ports: bool
    ) -> None:
        self.pipeline, self.compiler, self.bridge = pipeline, compiler, bridge
        self.assumes_ports = assumes_ports
        self.backlog = 0
        self.overlay = NO_OVERLAY
        self._marks: dict[Hashable, _Mark] = {}
        self._slots: dict[_Mark, dict[Hashable, Owned[Flow]]] = {}

    def catch_up(self, pause: Callable[[], object], overlay: Overlay) -> None:
        self.backlog = 0
        if (updates := self.compiler.settle(pause)) or overlay != self.overlay:
            sync = self.bridge.connected()
            if self._marks and overlay == self.overlay == NO_OVERLAY:
                sync.update(updates)
            else:
                live = sync.begin([*self.pipeline.options, delete_group(ALL_GROUPS)])
                sync.replace(self.compiler.output, live)
                overlay.apply(self.bridge)
            self.overlay = overlay
            self._index(updates)

    def _index(self, updates: Updates) -> None:
        for slot, owned in updates.items():
            if (former := self._marks.pop(slot, None)) is not None:
                del self._slots[former][slot]
                if not self._slots[former]:
                    del self._slots[former]
            if owned and isinstance(flow := owned.item, Flow) and not flow.is_clause:
                mark = self._marks[slot] = flow.table, flow.priority, cookie(owned)
                self._slots.setdefault(mark, {})[slot] = owned

    def behind(self, visit: Visit) -> list[Owned[Flow]]:
        """Flows that share a cookie say the same. Only a drop's fellow owners can differ."""
        if owned := self.overlay.behind(visit, self.pipeline):
            return [owned]
        for owned in self._slots.get((visit.table, visit.priority, visit.cookie), {}).values():
            flow = owned.item
            if flow.actions or flow.logical:
                break
            if all(visit.values.get(one.field, 0) & one.mask == one.value for one in flow.match):
                return self.compiler.claims(flow.slot)
        return [owned] if owned else []


def _with_entries(pipeline: Pipeline, site: Site) -> Emitted:
    """A packet's mark names the table to begin in: `trace-packet-out` cannot follow conntrack."""
    yield from pipeline.root(site)
    for table in ENTRIES:
        yield Flow(pipeline.tables(0), 0xFFFF, match(pkt_mark=table), resubmit(table))


class ShadowBridges:
    """Serves one caller at a time, but `notice` may come whenever that caller waits or pauses.

    `ports(node, bridge)` gives a real bridge's ports, or None to assume them. Unless they are
    `whole`, the shadows have the flows of only those pods and ports that they are to `include`.
    `overlays(node, bridge)` gives how a real bridge differs from what was compiled for it.
    """

    def __init__(
        self,
        cluster: Cluster,
        ports: Callable[[str, str], Ports] = lambda node, bridge: None,
        pause: Callable[[], object] = lambda: None,
        *,
        whole: bool = False,
        overlays: Callable[[str, str], Overlay] = lambda node, bridge: NO_OVERLAY,
    ) -> None:
        self._overlays = overlays
        self.cluster, self.ports, self._pause, self.whole = cluster, ports, pause, whole
        self._shadows: dict[tuple[str, Pipeline], _ShadowBridge] = {}
        """The one used longest ago comes first."""
        self._bridges: list[_Bridge] = []
        self._sandbox: Sandbox | None = None

    def notice(self, changes: Sequence[Change], delta: Delta) -> None:
        """Hear of a change to the cluster. The work is left until a trace needs it."""
        for place, shadow in list(self._shadows.items()):
            shadow.compiler.notice(delta)
            shadow.backlog += len(changes)
            if shadow.backlog > MAX_BACKLOG:
                del self._shadows[place]

    def include(self, node: str, pipeline: Pipeline, relevant: Iterable[Resource]) -> bool:
        """Whether the node's shadow lacked any of them."""
        shadow = self._shadows.get((node, pipeline))
        return not shadow or (
            isinstance(shadow.compiler, RelevantCompiler) and shadow.compiler.include(relevant)
        )

    def is_altered(self, node: str, bridge: str) -> bool:
        """Whether the real bridge, when it was last traced, held other than its compiled flows."""
        shadow = self._shadows.get((node, PIPELINES[bridge]))
        return shadow is not None and shadow.overlay != NO_OVERLAY

    def send(
        self, node: str, pipeline: Pipeline, packet: str, relevant: Iterable[Resource] = (),
        table: int = 0, states: Sequence[str] = (),
    ) -> BridgeTrace:  # fmt: skip
        """Trace a packet, written as for `ofproto/trace`, through a node's bridge from a table on.

        `states` are conntrack's first answers. After them, it finds every connection new.
        """
        flow = f"pkt_mark={table:d},{packet}" if table else packet
        options = [word for state in states for word in ("--ct-next", state)]
        overlay = self._overlays(node, pipeline.bridge)
        try:
            sandbox = self._sandbox = self._sandbox or Sandbox()
            shadow = self._current(sandbox, node, pipeline)
            self.include(node, pipeline, relevant)
            while True:
                shadow.catch_up(self._pause, overlay)
                walk = read_walk(sandbox.call("ofproto/trace", shadow.bridge.name, flow, *options))
                met_foreign = any(overlay.behind(visit, pipeline) for visit in walk.visits)
                # A foreign flow may have readdressed it to a pod whose flows are not loaded.
                if not (met_foreign and self.include(node, pipeline, self._addressed(walk))):
                    break
        except BaseException as error:
            self.close()  # what the sandbox holds is now unknown, so the next trace starts afresh
            if isinstance(error, OSError):
                raise UnavailableError(f"the private Open vSwitch failed: {error}") from error
            raise
        visits = [(visit, shadow.behind(visit)) for visit in walk.visits[bool(table) :]]
        return BridgeTrace(visits, walk.outputs, walk.failure, met_foreign)

    def _addressed(self, walk: Walk) -> list[Resource]:
        ends = (IP_SRC, IP_DST, ARP_SPA, ARP_TPA)
        numbers = {visit.values.get(end, 0) for visit in walk.visits for end in ends}
        return [one for number in numbers for one in self.cluster.find(AT_ADDRESS(ip_text(number)))]

    def close(self) -> None:
        for bridge in self._bridges:
            bridge.close()
        sandbox, self._sandbox, self._shadows, self._bridges = self._sandbox, None, {}, []
        if sandbox:
            sandbox.close()

    def _current(self, sandbox: Sandbox, node: str, pipeline: Pipeline) -> _ShadowBridge:
        ports = self.ports(node, pipeline.bridge)
        shadow = self._shadows.pop((node, pipeline), None)
        if not shadow or shadow.assumes_ports != (ports is None):
            bridge = self._free_bridge(sandbox)
            kind = Compiler if self.whole else RelevantCompiler
            compiler = kind(partial(_with_entries, pipeline), self.cluster, node, ports)
            shadow = _ShadowBridge(pipeline, compiler, bridge, assumes_ports=ports is None)
        elif ports is not None:
            shadow.compiler.set_ports(ports)
        self._shadows[node, pipeline] = shadow
        return shadow

    def _free_bridge(self, sandbox: Sandbox) -> _Bridge:
        flows = sum(len(shadow.compiler.output) for shadow in self._shadows.values())
        while len(self._shadows) >= MAX_SHADOWS or flows > MAX_FLOWS:
            flows -= len(self._shadows.pop(next(iter(self._shadows))).compiler.output)
        if len(self._shadows) >= len(self._bridges):
            # Several at once cost the switch little more than one.
            made = len(self._bridges)
            names = [f"shadow{number}" for number in range(made, min(2 * made or 2, MAX_SHADOWS))]
            sandbox.add_bridges(names)
            self._bridges += (_Bridge(sandbox, name) for name in names)
        taken = {shadow.bridge for shadow in self._shadows.values()}
        return next(bridge for bridge in self._bridges if bridge not in taken)
