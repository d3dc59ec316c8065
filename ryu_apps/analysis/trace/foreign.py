"""What becomes of a packet on br0 once a flow that is not ours has had a hand in it."""

from __future__ import annotations

from collections.abc import Callable

from ryu_apps.analysis.sandbox.ofproto import Output
from ryu_apps.analysis.sandbox.shadow_bridges import BridgeTrace
from ryu_apps.analysis.trace.br0 import Br0
from ryu_apps.analysis.trace.endpoints import at_address
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.result import Result, dropped
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.cluster import View

MOST_PASSAGES = 8
"""Through bridges whose foreign flows have sent the packet on, before that counts as a loop."""
_FLOODS = {"NORMAL", "FLOOD", "ALL"}


class Diversions:
    """`leaving` follows a packet from the port that it is sent out of."""

    def __init__(self, view: View, leaving: Callable[[Br0, Packet, Output], Result]) -> None:
        self._view, self._leaving, self._depth = view, leaving, 0

    def follow(self, br0: Br0, packet: Packet, traced: BridgeTrace) -> Result | None:
        """Follow each copy, and give the one that arrives. None if the last table decides."""
        # A shadow bridge has no ports, so it floods to none, and complains of that.
        floods = [visit for visit, _ in traced.visits if _FLOODS & {*visit.actions}]
        if traced.failure and not floods:
            return dropped(f"on {br0.node.name}", f"Open vSwitch gives up: {traced.failure}")
        if self._depth == MOST_PASSAGES:
            return dropped(f"on {br0.node.name}", "it goes round in circles")
        target, outputs = at_address(self._view, packet.destination), list(traced.outputs)
        pod = target.holder if isinstance(target.holder, Pod) else None
        port = br0.port_of(pod) if pod and pod.node == br0.node.name else None
        if port:
            outputs += (Output(port, visit.values) for visit in floods)
        failure = None
        for output in outputs:
            sent = packet.rewritten(output.values)
            self._depth += 1
            result = self._leaving(br0, sent, output)
            self._depth -= 1
            goes_on = output.port in (br0.layout.vxlan0, br0.layout.tun0, port)
            # An app may stand for an address that is no pod's, as a load balancer does.
            is_meant = goes_on if sent.destination == packet.destination else not pod
            if result.delivered and is_meant:
                return result
            if result.delivered:
                astray = dropped(f"short of {target.name}", f"it is {result.reason}")
                result = astray._replace(hops=result.hops)
            failure = result
        last, _ = traced.visits[-1]
        return failure if last.outputs or last.does("group:") or last.does("write_") else None
