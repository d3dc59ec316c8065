"""What becomes of a packet on br0 once a flow that is not ours has had a hand in it."""

from __future__ import annotations

from collections.abc import Callable

from ryu_apps.analysis.sandbox.ofproto import Output
from ryu_apps.analysis.sandbox.relevant_endpoints import pods_for
from ryu_apps.analysis.sandbox.shadow_bridges import BridgeTrace, ShadowBridges
from ryu_apps.analysis.trace.br0 import Br0
from ryu_apps.analysis.trace.endpoints import at_address
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.analysis.trace.result import Result, dropped
from ryu_apps.intent.tenancy import vnid_of
from ryu_apps.openflow.match import IP_PROTOCOLS
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.openshift.tables import OPENED_BY
from ryu_apps.resources.kubernetes.pods import Pod

MOST_PASSAGES = 8
"""Through bridges whose foreign flows have sent the packet on, before that counts as a loop."""
_FLOODS = {"NORMAL", "FLOOD", "ALL"}
_REPLYING = "trk|est|rpl"
_LOOK_UPS = 4
"""More than a reply makes in conntrack on one bridge."""


class Diversions:
    """`leaving` follows a packet from the port that it is sent out of."""

    def __init__(
        self, shadows: ShadowBridges, from_pod: Callable[[Pod, Packet], Result],
        leaving: Callable[[Br0, Packet, Output], Result],
    ) -> None:  # fmt: skip
        self._shadows, self._view = shadows, shadows.cluster
        self._from_pod, self._leaving, self._depth = from_pod, leaving, 0
        self._connection = ""
        """While a reply is being followed: what conntrack knows of it."""

    def send(self, node: str, flow: str, packet: Packet) -> BridgeTrace:
        """Trace a packet through a node's br0."""
        states = [_REPLYING.replace("|", ",")] * _LOOK_UPS if self._connection else []
        pods = pods_for(self._view, packet)
        return self._shadows.send(node, BR0, flow + self._connection, pods, states=states)

    def with_reply(self, request: Result, client: object, server: object, packet: Packet) -> Result:
        """Note if a pod's reply to a pod is lost. Our own flows pass it, so only others' can."""
        if not (isinstance(client, Pod) and isinstance(server, Pod) and request.delivered):
            return request
        is_altered = any(self._shadows.is_altered(hop.node, hop.bridge) for hop in request.hops)
        if not is_altered or packet.protocol == "arp":
            return request
        opener = (vnid_of(self._view, client.namespace) or 0) << OPENED_BY.offset
        self._connection = (
            f",ct_state={_REPLYING},ct_label={opener:#x},ct_nw_src={client.ip},"
            f"ct_nw_dst={server.ip},ct_nw_proto={IP_PROTOCOLS.get(packet.protocol.upper(), 1)},"
            f"ct_tp_dst={packet.port or 0}"
        )
        reply = self._from_pod(server, packet.reply())
        self._connection = ""
        return request if reply.delivered else request._replace(lost_reply=reply.reason)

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
