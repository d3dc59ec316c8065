"""Describes one node's br0 to the tracer: its ports, and the names of its registers' values."""

from __future__ import annotations

from ryu_apps.analysis.sandbox.shadow_bridges import Ports
from ryu_apps.analysis.trace.endpoints import at_address
from ryu_apps.analysis.trace.packets import Packet, group_mac
from ryu_apps.analysis.trace.result import Hop, Result
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.intent.chains import CHAIN_LENGTH, chain_rules, policy_id_of
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.openshift.layout import layout_of
from ryu_apps.pipelines.openshift.pods import local_port
from ryu_apps.pipelines.openshift.tables import NODE_PORT, TUNNEL_PORT, Table
from ryu_apps.resources.kubernetes.cluster_policies import WITH_CLUSTER_POLICY_ID
from ryu_apps.resources.kubernetes.pods import LEARN, PODS_IN, ROUTES_ANNOTATION, Pod
from ryu_apps.resources.openshift.cluster_network import cluster_network
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import GLOBAL_VNID, WITH_VNID
from ryu_apps.resources.ovn.mac_bindings import BINDINGS_OF
from ryu_apps.state.addresses import MULTICAST, contains, derived_mac, ip_text
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import AT_ADDRESS

_ADDRESSES = ("source", "destination", "client", "server")
_VERDICTS = ("allowed by", "denied by", "passed on by")


class Br0:
    def __init__(self, cluster: Cluster, node: HostSubnet, ports: Ports) -> None:
        self.node = node
        self._site = Site(cluster, node.name, ports)
        self.layout = layout_of(self._site, node)

    def has(self, port: str) -> bool:
        return self._site.ports is None or port in self._site.ports

    def port_of(self, pod: Pod) -> int | None:
        return local_port(self._site, pod, self.layout)

    def pod_on(self, port: int, likely: str = "") -> Pod | None:
        """The pod behind a port. Knowing its likely address spares a search."""
        for lookup in (AT_ADDRESS(likely), PODS_IN(self.node.name, "")):
            for pod in self._site.find(lookup):
                if (
                    isinstance(pod, Pod)
                    and pod.node == self.node.name
                    and self.port_of(pod) == port
                ):
                    return pod
        return None

    def from_pod(self, pod: Pod, packet: Packet) -> str:
        """The headers that a pod's own routes and ARP would give the packet."""
        target = packet.destination
        if contains(MULTICAST, target) and (group := group_mac(target)):
            next_hop = group
        elif self.is_on_link(pod, target):
            next_hop = self._mac_at(target)
        else:
            next_hop = self.layout.gateway_mac
        return packet.headers(self._mac_at(pod.ip), next_hop)

    def from_node(self, packet: Packet) -> str:
        return packet.headers(self.layout.gateway_mac, self._mac_at(packet.destination))

    def is_on_link(self, pod: Pod, address: str) -> bool:
        routed = pod.metadata.annotations.get(ROUTES_ANNOTATION) == "gateway"
        return not routed and cluster_network(self._site).holds(address)

    def _mac_at(self, address: str) -> str:
        if address == self.node.gateway:
            return self.layout.gateway_mac
        if not isinstance(pod := self._site.first(AT_ADDRESS(address)), Pod):
            return derived_mac(address)
        if pod.status.mac != LEARN:
            return pod.status.mac
        learned = self._site.first(BINDINGS_OF(pod.key))
        return learned.mac if learned else derived_mac(address)

    def name(self, what: str, value: int, likely: str = "") -> str:
        """Words for the value of a register or an address."""
        if what in _ADDRESSES:
            return at_address(self._site, ip_text(value)).name
        if what.endswith("_vnid"):
            # Nodes and outside hosts have VNID 0 as well, so no namespace's name would be right.
            sharers = () if value == GLOBAL_VNID else self._site.find(WITH_VNID(value))
            names = sorted(sharer.name for sharer in sharers)
            return f"VNID {value} ({listed(names, 3)})" if names else f"VNID {value}"
        if what in ("chain", "rule"):
            return self._policy_words(what, value)
        if what == "out_port":
            if pod := self.pod_on(value, likely):
                return f"{pod.key.path}, on port {value}"
            own = {self.layout.tun0: NODE_PORT, self.layout.vxlan0: TUNNEL_PORT}
            return own.get(value, f"port {value}")
        return str(value)

    def _policy_words(self, what: str, value: int) -> str:
        chain = value if what == "chain" else value // CHAIN_LENGTH
        if not (policy := self._site.first(WITH_CLUSTER_POLICY_ID(policy_id_of(chain)))):
            return "a policy that has been deleted"
        rules = chain_rules(self._site, policy) if what == "rule" else ()
        return str(next((rule for rule in rules if rule.id == value), policy.key))


def with_deciding_rules(result: Result, hop: Hop) -> Result:
    """Add to a reason the admin and baseline rules that matched on a bridge, and what followed."""
    tables = (Table.VERDICT, Table.EGRESS_POLICY, Table.POLICY)
    steps = [one for one in hop.steps if one.table in tables and one.says.startswith(_VERDICTS)]
    if not any(one.table == Table.VERDICT for one in steps):
        return result
    said = " then ".join(one.says for one in steps if one.says not in result.reason)
    return result._replace(reason=f"{result.reason}; on {hop.node}, {said}") if said else result
