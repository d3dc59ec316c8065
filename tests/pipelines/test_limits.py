"""Whatever admission accepts fits a real switch: each stated limit, at its maximum."""

from contextlib import closing

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.openflow.channel import SocketChannel
from ryu_apps.openflow.drift import drift
from ryu_apps.openflow.sync import Sync
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.resources.kubernetes.network_policies import MAX_RULES
from ryu_apps.resources.openshift.egress_network_policies import MAX_FIREWALL_RULES
from ryu_apps.resources.openshift.net_namespaces import MULTICAST_ANNOTATION
from ryu_apps.resources.ovn.acls import MAX_CIDRS, MAX_PORT_RANGES
from ryu_apps.resources.ovn.load_balancers import MAX_BACKENDS
from ryu_apps.resources.ovn.ports import MAX_ALLOWED_ADDRESSES
from ryu_apps.resources.ovn.routers import MAX_NAT_RULES, MAX_ROUTER_PORTS, MAX_ROUTES
from ryu_apps.state.addresses import ip_text
from tests.support.logical import acl, balancer, group, nat, port, router, switch
from tests.support.manifests import cluster_of, drafted, net_namespace, node, pod, policy, resource
from tests.support.services import firewall

MULTICAST = net_namespace("red", {MULTICAST_ANNOTATION: "true"})


def addresses(count, first=100 << 24):
    return [ip_text(first + 2 * number + 10) for number in range(count)]


def cidrs(count):
    return [f"{address}/32" for address in addresses(count)]


def pod_range(cidr, host_bits):
    ranges = [{"CIDR": cidr, "hostSubnetLength": host_bits}]
    return resource("network.openshift.io/v1", "ClusterNetwork", "default", clusterNetworks=ranges)


def policy_rules():
    def rules(peers):
        block = [{"ipBlock": {"cidr": "100.64.0.0/16"}}]
        return [{peers: block, "ports": [{"port": 1 + n}]} for n in range(MAX_RULES)]

    both = {"ingress": rules("from"), "egress": rules("to")}
    return [pod("red/a"), *(policy(f"red/p{n}", **both) for n in range(10))]


def firewall_rules():
    return [pod("red/a"), firewall("red", *(f"Deny {one}" for one in cidrs(MAX_FIREWALL_RULES)))]


def multicast_pods():
    return [pod_range("10.128.0.0/14", 13), MULTICAST, *(pod(f"red/p{n}") for n in range(5000))]


def multicast_nodes():
    pods = (pod(f"red/p{n}", f"node-{n}") for n in range(1, 2501))
    return [pod_range("10.128.0.0/14", 4), MULTICAST, *pods]


def with_a_port(*documents):
    return [switch("s", "10.0.0.0/16"), port("a", "s"), group("g", "a"), *documents]


def acl_sets():
    ends = {
        "source": {"cidrs": cidrs(MAX_CIDRS)},
        "destination": {"cidrs": cidrs(MAX_CIDRS)},
    }
    ranges = [{"port": 1 + 60 * n, "endPort": 50 + 60 * n} for n in range(MAX_PORT_RANGES)]
    return with_a_port(acl("x", "g", "to-lport", "allow", protocol="UDP", ports=ranges, **ends))


def acls_sharing_a_clause():
    common = {"protocol": "UDP", "source": {"cidrs": cidrs(2)}}
    return with_a_port(
        *(
            acl(f"x{n}", "g", "to-lport", "allow", ports=[{"port": 1 + n}], **common)
            for n in range(5000)
        )
    )


def allowed_addresses():
    return with_a_port(port("b", "s", allowedAddresses=cidrs(MAX_ALLOWED_ADDRESSES)))


def backends():
    return with_a_port(balancer("lb", ["s"], "10.0.200.1", *addresses(MAX_BACKENDS)))


def routes_and_translations():
    routes = [{"prefix": one, "nextHop": "10.0.0.2"} for one in cidrs(MAX_ROUTES)]
    pairs = zip(*(addresses(MAX_NAT_RULES, first << 24) for first in (11, 10)), strict=True)
    rules = [nat("floating", *pair) for pair in pairs]
    gateway = router("r", "s", "out", node="node-1", routes=routes, nat=rules)
    return with_a_port(switch("out", "11.0.0.0/16", external=True), gateway)


def router_ports():
    names = [f"s{n}" for n in range(MAX_ROUTER_PORTS - 1)]
    switches = (switch(name, f"11.{n >> 8}.{n & 255}.0/24") for n, name in enumerate(names))
    return with_a_port(*switches, router("r", "s", *names))


def ports_of_one_node():
    return with_a_port(*(port(f"p{n}", "s", portSecurity=False) for n in range(2000)))


def nodes_of_one_switch():
    ports = (port(f"p{n}", "s", f"node-{n}") for n in range(2, 2001))
    return with_a_port(pod_range("10.128.0.0/14", 4), *ports)


BR0 = policy_rules, firewall_rules, multicast_pods, multicast_nodes
BR_INT = (
    *(acl_sets, acls_sharing_a_clause, allowed_addresses, backends, routes_and_translations),
    *(router_ports, ports_of_one_node, nodes_of_one_switch),
)


@pytest.mark.parametrize("shape", [*BR0, *BR_INT])
def test_a_switch_takes_every_flow(shape):
    pipeline = PIPELINES["br0" if shape in BR0 else "br-int"]
    compiler = Compiler(pipeline.root, cluster_of(*shape()), "node-1")
    compiler.settle()
    with Sandbox() as ovs:
        ovs.add_bridge("br")
        with closing(SocketChannel(ovs.management_socket("br"))) as channel:
            sync = Sync(channel)
            sync.replace(compiler.output, sync.begin(pipeline.options))
            assert len(sync.live_flows()) == len(compiler.flows())
            assert not drift(compiler.output, sync.live_flows()).missing


def test_a_split_flow_reaches_every_member_and_is_joined_again():
    cluster = cluster_of(node("node-1"), *multicast_pods())
    compiler = Compiler(PIPELINES["br0"].root, cluster, "node-1")
    compiler.settle()
    with Sandbox() as ovs:
        ovs.add_bridge("br")
        with closing(SocketChannel(ovs.management_socket("br"))) as channel:
            Sync(channel).update(compiler.output)
        packet = "in_port=3,udp,dl_src=0a:58:0a:80:00:02,nw_src=10.128.0.2,nw_dst=239.1.1.1"
        assert ovs.call("ofproto/trace", "br", packet).count(" output:") == 5000

    compiler.notice(cluster.apply(drafted(cluster, net_namespace("red"))))
    compiler.settle()
    fresh = Compiler(PIPELINES["br0"].root, cluster, "node-1")
    fresh.settle()
    assert compiler.output == fresh.output
