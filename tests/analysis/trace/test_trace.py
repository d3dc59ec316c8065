import pytest

from ryu_apps.analysis.trace.trace import trace
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.lab.handle import Probe
from ryu_apps.openflow.replies import Port
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.net_namespaces import MULTICAST_ANNOTATION
from tests.analysis.trace.clusters import (
    allow,
    deployment,
    external_host,
    firewall,
    host_subnet,
    service,
)
from tests.support.manifests import net_namespace, network, pod, policy, resource, text

NODES = (
    host_subnet("node-1", "192.0.2.1"),
    host_subnet("node-2", "192.0.2.2", egressIPs=["192.0.2.9"]),
)
ON_THE_HOST = {"nodeName": "node-2", "hostNetwork": True}
API_SERVER = [{"addresses": [{"ip": "203.0.113.5"}], "ports": [{"port": 8443}]}]
CLUSTER = (
    *NODES,
    external_host("partner", "203.0.113.5", ports=[8443]),
    pod("red/client", labels={"app": "client"}),
    pod("red/near", labels={"app": "near"}, ports=[8080]),
    pod("red/far", "node-2", {"app": "far"}, [8080]),
    pod("red/vm", routes="gateway"),
    pod("red/shy", "node-2", mac="learn"),
    pod("red/db", "node-2", {"app": "db", "tier": "data"}),
    pod("red/cache", labels={"tier": "data"}),
    pod("red/jailed", labels={"app": "jailed"}),
    pod("blue/client"),
    resource("v1", "Pod", "red/agent", spec=ON_THE_HOST),
    resource("v1", "Pod", "red/done", status={"phase": "Succeeded"}),
    deployment("blue/web", 20),
    service("red/near", "near", node_port=30080),
    service("red/far", "far"),
    service("red/empty", "nothing", node_port=30081),
    service("red/headless", "db", clusterIP="None"),
    service("red/data", None, selector={"tier": "data"}),
    service("red/api", None, port=443),
    service("blue/web", "web"),
    resource("v1", "Endpoints", "red/api", subsets=API_SERVER),
    policy("red/db-closed", {"app": "db"}),
    policy("red/db", {"app": "db"}, ingress=[allow("near", 1), allow("client", 5432)]),
    policy("red/jail", {"app": "jailed"}, policyTypes=["Egress"]),
    net_namespace("red", {MULTICAST_ANNOTATION: "true"}, netid=10),
    net_namespace("blue", egressIPs=["192.0.2.9"]),
    firewall("blue/default", ("Allow", "203.0.113.0/24"), ("Deny", "0.0.0.0/0")),
)


@pytest.fixture(scope="module")
def cluster(shadows_of):
    return shadows_of(*CLUSTER)


def paths(result):
    return [(hop.node, hop.tables) for hop in result.hops]


def says(result, table):
    return [step.says for hop in result.hops for step in hop.steps if step.table == table]


RECEIVED = "node-2", [0, 10, 30, 70, 80]
TO_SERVICE = "node-1", [0, 20, 21, 30, 60]


@pytest.mark.parametrize(
    ("source", "to", "protocol", "path"),
    [
        ("red/client", "red/near", "tcp", [("node-1", [0, 20, 21, 30, 70, 80])]),
        ("red/client", "red/far", "udp", [("node-1", [0, 20, 21, 30, 50]), RECEIVED]),
        ("red/vm", "red/far", "sctp", [("node-1", [0, 20, 21, 30, 50]), RECEIVED]),
        ("node-1", "red/near", "icmp", [("node-1", [0, 30, 70, 80])]),
        ("node-1", "red/far", "icmp", [("node-1", [0, 30, 50]), RECEIVED]),
        ("red/client", "svc/red/near", "tcp", [TO_SERVICE, ("node-1", [0, 25, 30, 70, 80])]),
        ("red/client", "svc/red/far", "tcp", [TO_SERVICE, ("node-1", [0, 25, 30, 50]), RECEIVED]),
        ("node-1", "svc/red/near", "tcp", [("node-1", [0, 30, 70, 80])]),
        ("red/client", "red/near", "arp", [("node-1", [0, 20, 21, 30, 40])]),
        ("partner", "red/far", "tcp", [("node-2", [0, 30, 70, 80])]),
        ("red/agent", "red/db", "tcp", [("node-2", [0, 30, 70, 80])]),
        ("red/client", "red/client", "tcp", []),
    ],
)
def test_a_packet_takes_the_documented_path(cluster, source, to, protocol, path):
    result = trace(cluster, source, to, protocol, None if protocol in ("icmp", "arp") else 80)
    assert (result.verdict, paths(result)) == ("delivered", path)


def test_steps_have_every_table_and_names_in_place_of_values(cluster):
    result = trace(cluster, "red/client", "red/far")
    assert (result.protocol, result.reason) == ("icmp", "delivered to red/far on node-2")
    assert {66, 81} <= {step.table for step in result.hops[1].steps}
    assert "VNID 10 (red)" in says(result, 20)[0]
    assert result.hops[1].arrival == "through the tunnel from node-1, as VNID 10 (red)"
    assert "red/far, on port" in says(result, 81)[-1]
    assert not [step for hop in result.hops for step in hop.steps if "{" in step.says]


def test_the_policy_and_rule_that_allow_are_named(cluster):
    result = trace(cluster, "red/client", "red/db", port=5432)
    assert says(result, 80) == ["allowed by NetworkPolicy red/db, ingress[1]"]


def test_every_policy_that_isolates_is_named(cluster):
    result = trace(cluster, "red/client", "red/db", port=5433)
    assert result.verdict == "dropped"
    assert result.reason.startswith("dropped on node-2 in table 80")
    assert "NetworkPolicy red/db and NetworkPolicy red/db-closed" in result.reason
    assert result.hops[-1].steps[-1].owners == [
        "NetworkPolicy red/db",
        "NetworkPolicy red/db-closed",
    ]


@pytest.mark.parametrize(
    ("source", "to", "port", "verdict", "words"),
    [
        ("red/jailed", "red/near", 80, "dropped", "isolated for egress by NetworkPolicy red/jail"),
        ("red/jailed", "svc/red/near", 80, "dropped", "table 27"),
        ("red/jailed", "svc/red/api", 443, "dropped", "203.0.113.5:8443"),
        (
            "red/client",
            "svc/red/api",
            443,
            "delivered",
            "partner:8443: it leaves node-1 masqueraded",
        ),
        ("red/client", "svc/red/empty", 80, "dropped", "Service red/empty has no backend"),
        ("partner", "node-1", 30081, "dropped", "Service red/empty has no backend"),
        ("red/client", "svc/red/near", 81, "dropped", "answers only on tcp 80"),
        ("red/client", "svc/red/near", None, "dropped", "answers only on tcp 80"),
        ("red/client", "172.30.9.9", 80, "dropped", "no Service has the address 172.30.9.9"),
        ("partner", "svc/red/near", 80, "dropped", "no route leads to svc/red/near"),
        ("red/client", "partner", 80, "delivered", "leaves node-1 masqueraded as 192.0.2.1"),
        ("blue/client", "partner", 80, "delivered", "leaves node-2 from the egress IP 192.0.2.9"),
        ("blue/client", "8.8.8.8", 53, "dropped", "EgressNetworkPolicy blue/default, egress[1]"),
        ("partner", "192.0.2.9", 80, "dropped", "is an egress IP"),
        ("partner", "red/db", 5432, "dropped", "isolated for ingress"),
        ("node-1", "red/db", 5432, "dropped", "isolated for ingress"),
        ("red/client", "node-1", 22, "delivered", "to node-1 itself"),
        ("red/client", "red/agent", 22, "delivered", "to node-2"),
        ("red/client", "10.128.1.200", 80, "dropped", "table 70"),
        ("red/client", "10.131.0.7", 80, "dropped", "no node's subnet holds 10.131.0.7"),
        ("red/vm", "red/shy", 80, "delivered", "once it has answered the controller's ARP"),
        ("red/shy", "red/client", 80, "delivered", "to red/client on node-1"),
        ("blue/client", "svc/blue/web", 80, "delivered", "16 of 20 backends were followed"),
        ("blue/client", "239.1.1.1", 80, "dropped", "multicast is not enabled"),
    ],
)
def test_the_end_says_where_or_why(cluster, source, to, port, verdict, words):
    result = trace(cluster, source, to, port=port)
    assert words in result.reason
    assert result.verdict == verdict


def test_real_packets_fare_as_traced_through_services_and_the_way_out(start_lab):
    """The node's netfilter is not traced but worked out, so the kernel must be seen to agree."""
    lab = start_lab(text(*CLUSTER))
    pods = "red/client", "red/near", "red/vm", "red/shy", "red/jailed", "blue/client"
    services = [(f"svc/red/{name}", 80) for name in ("near", "far", "empty")]
    inside = [("red/db", 5432), ("red/shy", 80), ("192.0.2.2", 30080), ("192.0.2.1", 30081)]
    targets = [*services, *inside, ("svc/red/api", 443), ("partner", 8443), ("192.0.2.9", 80)]
    probes = [Probe(source, *to) for source in (*pods, "node-1", "red/agent") for to in targets]
    probes += (Probe("partner", *to) for to in inside)
    traced = [
        lab.api.get("/v1/trace", from_=one.source, to=one.destination, port=one.port)
        for one in probes
    ]
    assert {result["verdict"] for result in traced} == {"delivered", "dropped"}
    for result, answer in zip(traced, lab.probe_all(probes, timeout=2), strict=True):
        assert answer.answered == (result["verdict"] == "delivered"), (
            result["from"],
            result["reason"],
        )
        if "it leaves" in result["reason"]:
            assert result["reason"].endswith(f" {answer.caller}")


def test_the_tunnel_to_an_egress_node_carries_the_tenants_vnid(cluster):
    assert trace(cluster, "blue/client", "partner").hops[1].arrival.endswith("(blue)")


def test_a_pod_that_calls_itself_is_masqueraded(cluster):
    result = trace(cluster, "red/near", "svc/red/near", port=80)
    assert "masqueraded as 10.128.0.1" in result.hops[1].arrival
    assert (result.verdict, result.hops[1].tables) == ("delivered", [0, 30, 70, 80])


def test_any_nodes_node_port_is_translated_on_the_clients_own(cluster):
    result = trace(cluster, "red/client", "node-2", port=30080)
    assert paths(result) == [("node-1", [0, 20, 21, 30, 100, 101]), ("node-1", [0, 25, 30, 70, 80])]
    from_outside = trace(cluster, "partner", "node-2", port=30080)
    assert paths(from_outside) == [("node-2", [0, 30, 50]), ("node-1", [0, 10, 30, 70, 80])]


def test_backends_with_different_verdicts_are_all_told(cluster):
    result = trace(cluster, "red/client", "svc/red/data", port=80)
    verdicts = {one.backend: one.verdict for one in result.backends}
    assert verdicts == {"red/cache:8080": "delivered", "red/db:8080": "dropped"}
    assert result.verdict == "delivered"
    assert "1 of the 2 backends cannot be reached" in result.reason


def test_multicast_is_followed_to_every_other_pod_of_the_tenant(cluster):
    result = trace(cluster, "red/client", "239.1.1.1", "udp", 5000)
    assert [hop.node for hop in result.hops] == ["node-1", "node-2"]
    assert (
        result.reason == "delivered to red/cache, red/db, red/far, red/jailed, red/near and 2 more"
    )


def test_tenants_are_named_and_policy_is_said_to_be_idle_in_multitenant_mode(shadows_of):
    pods = pod("red/web"), pod("red/db"), pod("blue/db", labels={"app": "db"})
    tenants = shadows_of(network("multitenant"), *pods, service("blue/db", "db"), policy("red/all"))
    assert trace(tenants, "red/web", "red/db").verdict == "delivered"
    for result in (trace(tenants, "red/web", to, port=80) for to in ("blue/db", "svc/blue/db")):
        assert result.verdict == "dropped"
        assert "(red) may not reach VNID" in result.reason
        assert "not enforced in multitenant mode" in result.notices[0]


def test_real_ports_are_used_as_they_come_and_go(shadows_of):
    plugged = {"tun0": Port(9, "02:00:00:00:00:09")}
    real = shadows_of(
        *NODES, pod("red/a"), pod("red/b"), pod("red/c", "node-2"), ports=lambda *_: plugged
    )
    a, b = (real.cluster.require(Pod, name, "red").status.port for name in "ab")
    assert f"the port {a} of red/a is not plugged in" in trace(real, "red/a", "red/b").reason
    plugged[a] = Port(40, "02:00:00:00:00:40")
    assert "no pod that is plugged in here" in trace(real, "red/a", "red/b").reason
    plugged[b] = Port(41, "02:00:00:00:00:41")
    assert "red/b, on port 41" in says(trace(real, "red/a", "red/b"), 81)[-1]
    assert "has no port vxlan0" in trace(real, "red/a", "red/c").reason


def test_endpoints_go_by_address_and_by_workload_too(cluster):
    address = cluster.cluster.require(Pod, "near", "red").ip
    result = trace(cluster, "blue/web", address)
    assert (result.source, result.to) == ("blue/web-0", "red/near")


@pytest.mark.parametrize(
    ("question", "error", "words"),
    [
        (("red/clinet", "red/db"), NotFoundError, 'did you mean "red/client"'),
        (("rde/client", "red/db"), NotFoundError, 'did you mean "red/client"'),
        (("red/client", "svc/red/naer"), NotFoundError, 'did you mean "svc/red/near"'),
        (("red/client", "red/empty"), NotFoundError, 'did you mean "svc/red/empty"'),
        (("node1", "red/db"), NotFoundError, 'did you mean "node-1"'),
        (("cache", "red/db"), NotFoundError, 'did you mean "red/cache"'),
        (("/client", "red/db"), InvalidError, "is no endpoint"),
        (("10.128.1.200", "red/db"), NotFoundError, "no pod or node has the address"),
        (("red/client", "10.0.0.256"), InvalidError, "is no endpoint"),
        (("red/client", "10.0.0.0/8"), InvalidError, "is no endpoint"),
        (("red/client", "::1"), InvalidError, "red/client has no IPv6 address"),
        (("", "red/db"), InvalidError, "is no endpoint"),
        (("red/client", "red/done"), InvalidError, "has finished"),
        (("red/client", "svc/red/headless"), InvalidError, "such as red/db"),
        (("svc/red/near", "red/db"), InvalidError, "can only be a destination"),
        (("partner", "8.8.8.8"), InvalidError, "neither partner nor 8.8.8.8"),
        (("red/client", "red/db", "tcp"), InvalidError, "tcp needs a port"),
        (("red/client", "red/db", "icmp", 80), InvalidError, "icmp has no ports"),
        (("red/client", "red/db", "gre"), InvalidError, 'unknown protocol "gre"'),
        (("red/client", "red/db", "tcp", 0), InvalidError, "between 1 and 65535"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(cluster, question, error, words):
    with pytest.raises(error, match=words):
        trace(cluster, *question)
