import json
from contextlib import closing
from unittest.mock import Mock

import pytest
import yaml

from ryu_apps.analysis.sandbox.overlay import Overlay
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.openflow.replies import Port
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.state.cluster import Change
from ryu_apps.state.resource import Key, Metadata
from tests.analysis.trace.clusters import external_host
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.logical import EVERYTHING, acl, balancer, group, nat, port, router, switch
from tests.support.manifests import cluster_of, drafted, node, pod

PUBLIC = switch("public", "198.51.100.0/24", external=True)
NODES = node("node-1"), node("node-2")


def topology(name):
    return list(yaml.safe_load_all((TOPOLOGIES / f"{name}.yaml").read_text()))


def tenant(name, number, home):
    """Every tenant has the same addresses inside."""
    own, floating = f"198.51.100.{number}", f"198.51.100.{number + 1}"
    rules = [nat("snat", own, "10.0.0.0/24"), nat("floating", floating, "10.0.0.11")]
    routes = [{"prefix": "0.0.0.0/0", "nextHop": "198.51.100.1"}]
    outer = {"switch": "public", "ip": own}
    return (
        switch(name, "10.0.0.0/24"),
        router(f"{name}-gw", name, outer, node=home, nat=rules, routes=routes),
        port(f"{name}-client", name, ip="10.0.0.10"),
        port(f"{name}-web", name, "node-2", ip="10.0.0.11"),
    )


CLOUD = (
    *(*NODES, PUBLIC, external_host("far", "198.51.100.9"), pod("shop/api")),
    *(*tenant("red", 20, "node-1"), *tenant("blue", 30, "node-2")),
    port("red-only", "red", ip="10.0.0.12"),
    switch("island", "10.0.0.0/24"),
    port("castaway", "island", ip="10.0.0.12"),
    port("friend", "island", ip="10.0.0.13"),
    balancer("red-lb", ["red"], "10.0.0.100", "10.0.0.10", "10.0.0.11", "10.0.0.77"),
    balancer("empty", ["red"], "10.0.0.101"),
)


@pytest.fixture(scope="module")
def everything(shadows_of):
    return shadows_of(*EVERYTHING)


@pytest.fixture(scope="module")
def cloud(shadows_of):
    return shadows_of(*CLOUD)


def steps(result):
    return [step for hop in result.hops for step in hop.steps]


def test_a_routed_packet_passes_three_datapaths_and_a_tunnel(shadows_of):
    result = trace(shadows_of(*topology("ovn")), "vm1", "vm4", port=80)
    assert result.reason == "delivered to vm4 on node-2"
    first, second = result.hops
    assert (first.node, first.bridge, second.node) == ("node-1", "br-int", "node-2")
    assert list(dict.fromkeys(step.datapath for step in first.steps)) == [
        "", "LogicalSwitch ls1", "LogicalRouter router", "LogicalSwitch ls2",
    ]  # fmt: skip
    assert (first.tables[:15], first.tables[-1]) == ([0, *range(16, 30)], 32)
    assert second.tables == [0, 32, 33, 34, *range(48, 57), 64, 65]
    routing = next(step for step in first.steps if step.name == "lr_in_ip_routing")
    assert routing.logical.startswith("match=(ip4.dst == 192.168.2.0/24)")
    assert routing.registers == {
        "reg0": 0xC0A8025C, "reg1": 0xC0A80201, "metadata": 1, "reg14": 1, "reg15": 2,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (("a1", "a2", "udp", 150), "delivered to a2 on node-2, allowed by ACL ssh"),
        (
            ("a1", "a2", "udp", 23),
            "dropped on node-2 in table 52 (ls_out_acl): rejected by ACL rest",
        ),
        (("a1", "10.9.0.1"), "dropped on node-1 in table 22 (ls_in_acl): dropped by ACL out"),
        (("a1", "fd09::1"), "in table 22 (ls_in_acl): dropped by ACL out"),
        (("a1", "child"), "delivered to child on node-1"),
        (("child", "b2"), "delivered to b2 on node-2"),
        (("a1", "b2"), "delivered to b2 on node-2, once 10.0.2."),
        (("a1", "10.0.2.99"), "no port of b has the address 10.0.2.99, so nothing answers"),
        (("child", "10.0.2.99"), "no port of b that it was flooded to has the address 10.0.2.99"),
        (("child", "10.0.2.255", "udp", 9), "delivered to b1 and b2"),
        (("b1", "10.0.1.200", "udp", 22), "rejected by ACL rest"),
        (("a1", "r"), "delivered to r, for which node-1 answers"),
        (("a2", "gw"), "delivered to gw, for which node-1 answers"),
        (("a1", "fd00:2::1"), "delivered to r, for which node-1 answers"),
        (("a1", "10.0.1.1", "tcp", 80), "LogicalRouter r serves no port"),
        (("a1", "a2", "arp"), "delivered to a2, for which node-1 answers"),
        (("b1", "b2", "arp"), "delivered to b2 on node-2"),
        (("a1", "10.0.1.10"), "delivered inside a1"),
        (("a1", "8.8.8.8"), "the router has no route to 8.8.8.8"),
    ],
)
def test_the_reason_says_what_decided(everything, question, words):
    result = trace(everything, *question)
    assert words in result.reason
    assert result.verdict == ("delivered" if words.startswith("delivered") else "dropped")


def test_ipv6_is_routed_and_asks_by_neighbour_solicitation(everything):
    result = trace(everything, "a1", "b2", ipv6=True)
    assert result.reason.endswith("has answered the controller's neighbour solicitation")
    assert any(step.says == "fd00:2::/64 is on b" for step in steps(result))


def test_a_child_enters_by_its_vlan(everything):
    assert trace(everything, "child", "b1").hops[0].arrival.endswith("in VLAN 7 of a1")


def test_a_learned_binding_spares_the_question(shadows_of):
    shadows = shadows_of(*EVERYTHING)
    assert "once" in trace(shadows, "a1", "b2").reason
    owner = shadows.cluster.require(LogicalPort, "b2")
    binding = MacBinding(
        metadata=Metadata(name=owner.spec.ip, namespace="r>b"), owner=owner.key,
        mac="02:00:00:00:00:07", node="node-2", bridge="br-int",
    )  # fmt: skip
    changes = [Change(Key("MacBinding", "r>b", owner.spec.ip), None, binding)]
    shadows.notice(changes, shadows.cluster.apply(changes))
    assert trace(shadows, "a1", "b2").reason == "delivered to b2 on node-2"


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (("red-client", "10.0.0.11"), "delivered to red-web on node-2"),
        (("blue-client", "10.0.0.11"), "delivered to blue-web on node-2"),
        (("10.0.0.13", "10.0.0.12"), "delivered to castaway"),
        (("friend", "red-only"), "short of red-only: from friend, a packet for 10.0.0.12 is"),
        (("castaway", "red-only"), "is delivered inside castaway"),
        (("friend", "far"), "198.51.100.9 is not on island, which has no router"),
        (("red-client", "far"), "delivered to far, leaving node-1 from 198.51.100.20"),
        (("red-web", "8.8.8.8"), "delivered to 8.8.8.8, leaving node-1 from 198.51.100.21"),
        (("red-client", "blue-web"), "delivered to blue-web on node-2"),
        (("red-client", "blue-gw"), "delivered to blue-gw"),
        (("red-client", "198.51.100.21"), "delivered to red-web"),
        (("red-client", "node-2"), "delivered to node-2 itself"),
        (("red-client", "shop/api"), "no route leads to shop/api"),
        (("far", "red-web", "tcp", 80), "delivered to red-web on node-2"),
        (("8.8.8.8", "198.51.100.31"), "delivered to blue-web on node-2"),
        (("far", "red-client"), "10.0.0.0/24 is hidden behind 198.51.100.20"),
        (("far", "friend"), "no route leads from far to friend"),
        (("shop/api", "red-web"), "delivered to red-web on node-2"),
        (("shop/api", "red-client"), "which has no floating address"),
        (("red-client", "empty"), "LoadBalancer empty has no backend"),
    ],
)
def test_tenants_share_addresses_and_meet_only_outside(cloud, question, words):
    result = trace(cloud, *question)
    assert words in result.reason
    assert result.verdict == ("delivered" if words.startswith("delivered") else "dropped")


def test_a_pod_reaches_a_floating_address_over_both_bridges(cloud):
    result = trace(cloud, "shop/api", "blue-web", port=80)
    assert [hop.bridge for hop in result.hops] == ["br0", "br-int"]


def test_each_backend_is_followed_and_a_backend_may_call_itself(cloud):
    result = trace(cloud, "red-client", "red-lb")
    assert (result.protocol, result.port, result.verdict) == ("tcp", 8000, "delivered")
    assert [(one.backend, one.verdict) for one in result.backends] == [
        ("10.0.0.10:80", "delivered"), ("10.0.0.11:80", "delivered"), ("10.0.0.77:80", "dropped"),
    ]  # fmt: skip
    assert "the caller is itself the backend" in [step.says for step in steps(result)]
    assert "1 of the 3 backends cannot be reached" in result.reason
    assert trace(cloud, "blue-client", "red-lb").verdict == "dropped"


def test_a_reply_that_a_stateless_acl_stops_is_noticed(shadows_of):
    shadows = shadows_of(
        *(switch("s", "10.0.0.0/24"), port("client", "s"), port("server", "s", "node-2")),
        group("clients", "client"),
        acl("closed", "clients", "to-lport", "drop", 0, stateful=False),
    )
    result = trace(shadows, "client", "server", port=80)
    assert result.verdict == "delivered"
    assert result.notices == [
        "no connection can be made, since the reply is dropped on node-1 in table 52"
        " (ls_out_acl): dropped by ACL closed"
    ]
    changes = drafted(shadows.cluster, acl("out", "clients", "from-lport", "allow"))
    shadows.notice(changes, shadows.cluster.apply(changes))
    assert trace(shadows, "client", "server", port=80).notices == []


def routed_pair(**spec):
    switches = switch("a", "10.0.1.0/24"), switch("b", "10.0.2.0/24")
    ends = port("client", "a", ip="10.0.1.10"), port("server", "b", "node-2")
    return *switches, router("r", "a", "b", **spec), *ends


def test_a_reply_that_a_static_route_leads_astray_is_noticed(shadows_of):
    astray = [{"prefix": "10.0.1.10/32", "nextHop": "10.0.2.99"}]
    result = trace(shadows_of(*routed_pair(routes=astray)), "client", "server", port=80)
    assert result.verdict == "delivered"
    assert "no port of b has the address 10.0.2.99" in result.reply


def test_a_reply_that_a_deleted_flow_stops_is_noticed():
    cluster = cluster_of(*routed_pair())
    (compiler := Compiler(BR_INT.root, cluster, "node-1")).settle()
    deleted = [one for one in compiler.flows() if one.item.says == "deliver to {owner}"]
    overlays = {"node-1": Overlay(missing=deleted), "node-2": Overlay()}
    with closing(ShadowBridges(cluster, overlays=lambda node, _: overlays[node])) as shadows:
        assert "on node-1 in table 65" in trace(shadows, "client", "server", port=80).reply


def test_a_reply_that_nothing_could_stop_is_not_followed(shadows_of):
    shadows = shadows_of(*routed_pair())
    shadows.send = Mock(wraps=shadows.send)
    assert trace(shadows, "client", "server", port=80).verdict == "delivered"
    assert [call.args[0] for call in shadows.send.call_args_list] == ["node-1", "node-2"]


@pytest.mark.parametrize("homes", [("", ""), ("node-1", "node-2")])
def test_a_routing_loop_ends(shadows_of, homes):
    routers = (
        router(
            f"r{own}", *["s"] * (own == 1), {"switch": "link", "ip": f"10.0.9.{own}"}, node=home,
            routes=[{"prefix": "10.7.0.0/16", "nextHop": f"10.0.9.{3 - own}"}],
        )
        for own, home in enumerate(homes, 1)
    )  # fmt: skip
    switches = switch("s", "10.0.0.0/24"), switch("link", "10.0.9.0/24")
    result = trace(shadows_of(*NODES, *switches, *routers, port("vm", "s")), "vm", "10.7.0.1")
    assert result.verdict == "dropped"
    assert ("time to live has run out" if homes[0] else "round in circles") in result.reason


def test_a_connected_bridge_has_only_its_real_ports(shadows_of):
    plugged = {"node-1": {"tap1": Port(5, "")}, "node-2": {}}
    ports = port("a", "s", port="tap1"), port("b", "s", port="tap2"), port("c", "s", "node-2")
    shadows = shadows_of(switch("s", "10.0.0.0/24"), *ports, ports=lambda node, _: plugged[node])
    assert "the port tap2 of b is not plugged in" in trace(shadows, "b", "a").reason
    assert trace(shadows, "a", "b").verdict == "dropped"
    assert trace(shadows, "a", "c").reason.endswith("its bridge has no port genev0")
    plugged["node-1"] = plugged["node-1"] | {"tap2": Port(6, "")}
    assert trace(shadows, "a", "b").verdict == "delivered"


@pytest.mark.parametrize(
    ("question", "error", "words"),
    [
        (("10.0.0.10", "far"), InvalidError, "blue-client and red-client have the address"),
        (("far", "10.0.0.11"), InvalidError, "blue-web and red-web have the address"),
        (("red-clinet", "far"), NotFoundError, 'did you mean "red-client"'),
        (("red-gw", "far"), InvalidError, "can only be a destination"),
        (("red-lb", "far"), InvalidError, "can only be a destination"),
        (("red-client", "fd00::1"), InvalidError, "red-client has no IPv6 address"),
        (("fd00::1", "fd00::2"), NotFoundError, "no logical port has the address fd00::1"),
        (("red-client", "fe80::1%eth0"), InvalidError, "is no endpoint"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(cloud, question, error, words):
    with pytest.raises(error, match=words):
        trace(cloud, *question)


def test_the_text_folds_the_stages_that_only_continue(ryushift):
    command = "trace", "-f", TOPOLOGIES / "ovn.yaml", "vm1", "vm3"
    short, long = ryushift(*command).stdout, ryushift(*command, "--flows").stdout
    assert "  LogicalRouter router\n   21 lr_in_ip_routing" in short
    assert "ls_in_pre_acl" not in short
    assert "ls_in_pre_acl" in long
    assert "match=(1), action=(next;)" in long


def test_rest_answers_as_files_do_and_follows_a_change(ryushift):
    path = TOPOLOGIES / "ovn-tenants.yaml"
    question = "red-client", "red-web-1", "--port", "22", "-o", "json"
    with Controller(path) as controller:
        asked = json.loads(ryushift("trace", *question, env=controller.env).stdout)
        offline = json.loads(ryushift("trace", "-f", path, *question).stdout)
        assert asked | {"notices": []} == offline
        assert asked["reason"].endswith("dropped by ACL red-web-closed")
        assert (
            ryushift("reach", "-o", "csv").stdout
            == ryushift("reach", "-f", path, "-o", "csv").stdout
        )
        controller.api.delete("/v1/acls/red-web-closed")
        assert json.loads(ryushift("trace", *question).stdout)["verdict"] == "delivered"
