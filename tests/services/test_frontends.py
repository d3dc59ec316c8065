"""Readiness, traffic policies, external addresses and host ports, by packets and by trace."""

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.calls import PATIENCE, answerers, call, cluster_ip, passing
from tests.support.held import held
from tests.support.manifests import namespace, net_namespace, pod, policy, resource, selector, text
from tests.support.services import (
    balanced_at,
    endpoint_slice,
    external_host,
    firewall,
    host_subnet,
    in_state,
    service,
    sticky,
)

NODE_1, NODE_2, NODE_3 = NODES = "192.0.2.1", "192.0.2.2", "192.0.2.3"
OFFICE, STRANGER, EGRESS_IP = "198.51.100.7", "203.0.113.9", "192.0.2.100"
BALANCER, EXTERNAL, LOCAL_IP, VAULT_IP, VAULT_BALANCER, OUTWARD_IP, EMPTY_IP = (
    f"198.18.0.{number}" for number in range(1, 8)
)
WEB, VAULT, WEBS = {"app": "web"}, {"app": "vault"}, {"shop/web-2", "shop/web-3"}
LOCAL = {"externalTrafficPolicy": "Local", "internalTrafficPolicy": "Local"}
PROTOCOLS = "TCP", "UDP", "SCTP"
VAULT_WAYS = [
    (VAULT_IP, 80), (VAULT_BALANCER, 80), (NODE_2, 8200), (NODE_1, 8300), (NODE_2, 30200),
    *((node, 30300) for node in NODES),
]  # fmt: skip
OUTWARD_WAYS = [("svc/shop/outward", 80), (OUTWARD_IP, 80), (NODE_2, 80), (NODE_1, 30400)]


def server(path, node, labels, host_port=0):
    ports = [{"containerPort": 80, "protocol": one, "hostPort": host_port} for one in PROTOCOLS]
    return pod(path, node, labels, ports)


def front(path, select, node_port=0, port=80, **spec):
    ports = [
        {"port": port, "targetPort": 80, "protocol": one, "nodePort": node_port}
        for one in PROTOCOLS
    ]
    return service(
        path, *ports, select=select, type="NodePort" if node_port else "ClusterIP", **spec
    )


def web(*ranges):
    spec = {"externalIPs": [EXTERNAL], "loadBalancerSourceRanges": ranges}
    return balanced_at(BALANCER, front("shop/web", WEB, 30080, **spec))


RANGES = "198.51.100.0/24", "198.51.100.0/25", "10.128.0.0/23", "2001:db8::/32"


@pytest.fixture(scope="module")
def lab(start_lab):
    outward = {"port": 80, "nodePort": 30400}
    return start_lab(
        text(
            host_subnet("node-1", NODE_1, subnet="10.128.0.0/23"),
            host_subnet("node-2", NODE_2, subnet="10.129.0.0/23"),
            host_subnet("node-3", NODE_3, subnet="10.130.0.0/23", egressIPs=[EGRESS_IP]),
            external_host("office", OFFICE, ports=[80, 81]),
            external_host("stranger", STRANGER),
            pod("shop/client", "node-1"),
            pod("shop/far", "node-2"),
            server("shop/web-2", "node-2", WEB, host_port=8080),
            server("shop/web-3", "node-3", WEB),
            web(*RANGES),
            front("shop/local", WEB, 30090, externalIPs=[LOCAL_IP], **LOCAL),
            front("shop/empty", {"app": "absent"}, externalIPs=[EMPTY_IP]),
            service("shop/outward", outward, type="NodePort", externalIPs=[OUTWARD_IP, NODE_2]),
            endpoint_slice("shop/outward-1", "outward", [STRANGER], 80),
            server("bank/vault", "node-2", VAULT, host_port=8200),
            pod("bank/teller", "node-1"),
            front("bank/local", VAULT, 30200, externalIPs=[VAULT_IP], **LOCAL),
            balanced_at(VAULT_BALANCER, front("bank/anywhere", VAULT, 30300)),
            front("bank/on-node", VAULT, port=8300, externalIPs=[NODE_1]),
            # This admits every node and all outside, which a pod would pass for after a second hop.
            policy("bank/vault", VAULT, ingress=[{"from": [{"podSelector": {}}, *blocks()]}]),
            pod("jail/inmate", "node-1"),
            policy("jail/no-way-out", policyTypes=["Egress"]),
            net_namespace("pinned", egressIPs=[EGRESS_IP]),
            pod("pinned/app", "node-1"),
            pod("walled/app", "node-1"),
            firewall("walled", "Deny 0.0.0.0/0"),
        )
    )


def blocks():
    gateways = [f"10.{second}.0.1/32" for second in (128, 129, 130)]
    return [{"ipBlock": {"cidr": cidr}} for cidr in ("128.0.0.0/1", *gateways)]


def outcomes(lab, *probes):
    return [answer.outcome for answer in lab.probe_all([Probe(*probe) for probe in probes])]


def test_backends_are_the_ready_pods_or_else_those_that_still_serve(lab):
    def served(*documents):
        lab.apply(text(*documents))
        return answerers(lab, "shop/client", "svc/shop/roll")

    roll = {"app": "roll"}
    old, new = server("shop/old", "node-1", roll), server("shop/new", "node-2", roll)
    assert served(old, in_state(new, ready=False), front("shop/roll", roll)) == {"shop/old"}
    address = cluster_ip(lab, "shop/roll")
    with (
        held(lab, "shop/client", address, 80) as tcp,
        held(lab, "shop/client", address, 80, "udp") as udp,
    ):
        assert served(in_state(old, terminating=True)) == {"shop/old"} == {udp()[0]}
        assert served(in_state(new)) == {"shop/new"}
        assert (tcp()[0], udp()[0]) == ("shop/old", "shop/new")
    lab.apply(text(in_state(old, ready=False, terminating=True), in_state(new, ready=False)))
    assert call(lab, "shop/client", address).outcome == "refused"
    everybody = front("shop/roll", roll, publishNotReadyAddresses=True)
    assert served(everybody) == {"shop/old", "shop/new"}


def test_slices_add_up_and_their_conditions_count(lab):
    def entry(address, **conditions):
        return {"addresses": [address], "conditions": conditions}

    first = [OFFICE, entry(lab.address("shop/web-3"), ready=False)]
    second = [lab.address("shop/web-2"), entry(STRANGER, ready=False, terminating=True)]
    slices = (
        endpoint_slice(f"shop/s{n}", "sliced", one, 80) for n, one in enumerate([first, second])
    )
    lab.apply(text(service("shop/sliced", 80), *slices))
    assert answerers(lab, "shop/client", "svc/shop/sliced") == {"office", "shop/web-2"}
    lab.api.delete("/v1/endpointslices/shop/s0", wait=True)
    lab.apply(text(endpoint_slice("shop/s1", "sliced", second[1:], 80)))
    assert answerers(lab, "shop/client", "svc/shop/sliced") == {"stranger"}


def test_an_internal_policy_of_local_keeps_calls_on_their_node(lab):
    assert answerers(lab, "shop/far", "svc/shop/local") == {"shop/web-2"}
    assert answerers(lab, "node-3", "svc/shop/local") == {"shop/web-3"}
    assert outcomes(lab, ("shop/client", "svc/shop/local", 80)) == ["silent"]


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_an_external_policy_of_local_keeps_the_client_and_the_node(lab, protocol):
    for way, name in (((NODE_2, 30090), 2), ((NODE_3, 30090), 3), ((LOCAL_IP, 80), 2)):
        answers = lab.probe_all([Probe("office", *way, protocol)] * 15, PATIENCE)
        assert {(one.name, one.caller) for one in answers} == {(f"shop/web-{name}", OFFICE)}
    assert outcomes(lab, ("office", NODE_1, 30090, protocol)) == ["silent"]


def test_clients_inside_are_bound_by_it_only_at_another_nodes_port(lab):
    for client in "shop/client", "node-1":
        assert answerers(lab, client, LOCAL_IP) == answerers(lab, client, NODE_1, 30090) == WEBS
        assert answerers(lab, client, NODE_3, 30090) == {"shop/web-3"}
    assert outcomes(lab, ("shop/far", NODE_1, 30090)) == ["silent"]


@pytest.mark.parametrize("address", [BALANCER, EXTERNAL])
def test_an_external_address_masquerades_outside_clients_and_not_pods(lab, address):
    for client, seen in ("office", "10.128.0.1"), ("shop/client", lab.address("shop/client")):
        answers = lab.probe_all([Probe(client, address, 80)] * 40, PATIENCE)
        assert {(one.name, one.caller) for one in answers} == {(name, seen) for name in WEBS}
        assert call(lab, client, address, 80, "udp", size=4000).answered
    assert call(lab, "shop/client", address, 80, "sctp").answered


def test_source_ranges_guard_the_load_balancers_address_alone(lab):
    shut_out = [(client, BALANCER, 80) for client in ("stranger", "shop/far", "node-1")]
    assert outcomes(lab, *shut_out) == ["silent"] * 3
    assert call(lab, "stranger", EXTERNAL).answered
    assert call(lab, "stranger", NODE_1, 30080).answered
    lab.apply(text(web("198.51.0.0/16", "203.0.113.9/32")))
    assert call(lab, "stranger", BALANCER).answered
    lab.apply(text(web("2001:db8::/32")))
    assert passing(lab, ("office", BALANCER, 80)) == []
    lab.apply(text(web(*RANGES)))
    assert call(lab, "office", BALANCER).answered


def test_a_host_port_is_open_on_its_own_node_and_sees_every_client(lab):
    clients = {name: lab.address(name) for name in ("office", "shop/client", "shop/far")}
    for protocol in "tcp", "udp":
        for client, seen in (clients | {"shop/web-2": "10.129.0.1"}).items():
            answer = call(lab, client, NODE_2, 8080, protocol)
            assert (answer.name, answer.caller) == ("shop/web-2", seen)
    assert call(lab, "node-1", NODE_2, 8080).name == "shop/web-2"
    assert call(lab, "office", NODE_3, 8080).outcome == "refused"


def test_a_node_port_of_the_same_number_does_not_masquerade_a_host_ports_clients(lab):
    lab.apply(text(front("shop/low", WEB, 8200, **sticky(60))))
    answer = call(lab, "office", NODE_2, 8200)
    assert (answer.name, answer.caller) == ("bank/vault", OFFICE)
    assert len(answerers(lab, "office", NODE_1, 8200) & WEBS) == 1
    lab.api.delete("/v1/services/shop/low", wait=True)


def test_a_change_to_local_moves_udp_flows_and_affinity_to_the_nodes_own_backend(lab):
    def moving(select, **spec):
        return text(front("shop/moving", select, 30500, **sticky(600), **spec))

    lab.apply(text(server("shop/remote", "node-3", {"app": "moving"})))
    lab.apply(moving({"app": "moving"}))
    with held(lab, "office", NODE_1, 30500, "udp") as udp:
        assert udp() == ("shop/remote", "10.128.0.1")
        assert call(lab, "office", NODE_1, 30500).name == "shop/remote"
        lab.apply(text(server("shop/beside", "node-1", {"app": "moving"})))
        lab.apply(moving({"app": "moving"}, **LOCAL))
        assert udp() == ("shop/beside", OFFICE)
        assert call(lab, "office", NODE_1, 30500).name == "shop/beside"


def test_no_frontend_is_a_way_round_an_ingress_policy(lab):
    for client in "bank/teller", "office":
        assert {call(lab, client, *way).name for way in VAULT_WAYS} == {"bank/vault"}
    strangers = "shop/client", "shop/far", "pinned/app"
    ways = [(*way, protocol) for way in VAULT_WAYS for protocol in ("tcp", "udp")]
    assert passing(lab, *[(who, *way) for who in strangers for way in ways]) == []


def test_a_slice_that_points_at_a_frontend_is_no_way_round_either(lab):
    hops = dict(enumerate([(STRANGER, 80), (lab.address("bank/vault"), 80), *VAULT_WAYS]))
    services = (service(f"shop/hop-{n}", 80) for n in hops)
    slices = (
        endpoint_slice(f"shop/hop-{n}", f"hop-{n}", [a], port) for n, (a, port) in hops.items()
    )
    lab.apply(text(*services, *slices))
    assert call(lab, "shop/client", "svc/shop/hop-0").answered
    clients = "shop/client", "shop/far", "pinned/app"
    assert (
        passing(lab, *[(who, f"svc/shop/hop-{n}", 80) for who in clients for n in hops if n]) == []
    )


def test_no_frontend_is_a_way_round_an_egress_policy(lab):
    external = [(BALANCER, 80), (EXTERNAL, 80), (LOCAL_IP, 80)]
    inside = [*external, (NODE_2, 8080), (NODE_1, 30090), (NODE_2, 30090)]
    assert all(call(lab, "shop/client", *way).answered for way in inside + OUTWARD_WAYS)
    assert passing(lab, *[("jail/inmate", *way) for way in inside + OUTWARD_WAYS]) == []

    # The addresses that it calls are allowed now, and still no backend is.
    called = [{"ipBlock": {"cidr": cidr}} for cidr in ("198.18.0.0/24", "192.0.2.0/24")]
    lab.apply(text(policy("jail/visits", policyTypes=["Egress"], egress=[{"to": called}])))
    assert passing(lab, *[("jail/inmate", *way) for way in inside + OUTWARD_WAYS]) == []

    shop = {"namespaceSelector": selector(**{"kubernetes.io/metadata.name": "shop"})}
    lab.apply(text(policy("jail/visits", policyTypes=["Egress"], egress=[{"to": [shop]}])))
    assert all(call(lab, "jail/inmate", *way).answered for way in external)
    assert call(lab, "jail/inmate", EXTERNAL, 80, "udp", size=4000).answered
    lab.api.delete("/v1/networkpolicies/jail/visits", wait=True)


def test_a_slice_beside_a_selector_is_no_way_round_the_firewall(lab):
    mixed = service("walled/mixed", 80, select={"app": "absent"}, externalIPs=["198.18.1.1"])
    lab.apply(text(mixed, endpoint_slice("walled/extra", "mixed", [STRANGER], 80)))
    ways = [("svc/walled/mixed", 80), ("198.18.1.1", 80), *OUTWARD_WAYS]
    assert {call(lab, "shop/client", *way).name for way in ways} == {"stranger"}
    assert passing(lab, *[("walled/app", *way) for way in ways]) == []
    assert call(lab, "walled/app", EXTERNAL).name in WEBS


def test_dns_on_the_node_is_no_way_round_the_firewall(lab):
    """br0 lets a pod reach port 53 of its node unjudged."""
    for spec, port in ({"type": "NodePort"}, {"nodePort": 53}), ({"externalIPs": [NODE_1]}, {}):
        relay = service("walled/dns", {"port": 53, **port}, **spec)
        lab.apply(text(relay, endpoint_slice("walled/dns", "dns", [STRANGER], 80)))
        assert call(lab, "shop/client", NODE_1, 53).name == "stranger"
        assert passing(lab, ("walled/app", NODE_1, 53)) == []


def test_no_frontend_is_a_way_round_an_admin_policy(lab):
    nothing = {"action": "Deny", "to": [{"networks": ["0.0.0.0/0"]}]}
    subject = {"namespaces": selector(**{"kubernetes.io/metadata.name": "ward"})}
    api, spec = "policy.networking.k8s.io/v1alpha1", {"priority": 1, "subject": subject}
    to_gateway = service("ward/node", 80), endpoint_slice("ward/node", "node", ["10.128.0.1"], 81)
    lab.apply(text(pod("ward/app", "node-1"), *to_gateway))
    ways = [(BALANCER, 80), (LOCAL_IP, 80), (NODE_2, 8080), (NODE_1, 30090), *OUTWARD_WAYS]
    assert all(call(lab, "ward/app", *way).answered for way in ways)
    assert call(lab, "ward/app", "svc/ward/node").outcome == "refused"
    lab.apply(text(resource(api, "AdminNetworkPolicy", "ward", spec=spec | {"egress": [nothing]})))
    probes = [("ward/app", *way) for way in (*ways, ("svc/ward/node", 80))]
    assert set(outcomes(lab, *probes)) == {"silent"}


def test_no_frontend_is_a_way_into_a_user_defined_network(lab):
    spec = {"topology": "Layer2", "layer2": {"role": "Primary", "subnets": ["10.9.0.0/16"]}}
    lab.apply(
        text(
            namespace("keep", **{"k8s.ovn.org/primary-user-defined-network": ""}),
            resource("k8s.ovn.org/v1", "UserDefinedNetwork", "keep/own", spec=spec),
            server("keep/db", "node-2", VAULT, host_port=8600),
            pod("keep/app", "node-1"),
            balanced_at("198.18.2.1", front("keep/db", VAULT, 30600, externalIPs=["198.18.2.2"])),
        )
    )
    ways = [("198.18.2.1", 80), ("198.18.2.2", 80), (NODE_2, 8600), *((n, 30600) for n in NODES)]
    assert {call(lab, "keep/app", *way).name for way in ways} == {"keep/db"}
    assert {call(lab, "office", *way).name for way in ways} == {"keep/db"}
    assert passing(lab, *[(who, *way) for who in ("shop/client", "shop/far") for way in ways]) == []


def test_claiming_a_forbidden_address_does_not_open_it(lab):
    """br0 hands such calls to the node unjudged, so they must go to a backend or nowhere."""
    lab.apply(text(service("walled/claim", 81, select={"app": "absent"}, externalIPs=[OFFICE])))
    captives = "walled/app", "jail/inmate"
    assert {call(lab, who, OFFICE, 81).outcome for who in captives} == {"refused"}
    assert passing(lab, *[(who, OFFICE, 80) for who in captives]) == []
    assert call(lab, "shop/client", OFFICE, 80).name == "office"

    # As when the node's agent is behind its bridge.
    for name in "frontends", "claimed":
        element = f"delete element ip ryushift {name} {{ {OFFICE} . tcp . 81 }}"
        lab.run("node-1", "nft", element, check=True)
    assert call(lab, "node-1", OFFICE, 81).name == "office"
    assert {call(lab, who, OFFICE, 81).outcome for who in captives} == {"refused"}
    lab.api.delete("/v1/services/walled/claim", wait=True)
    assert call(lab, "shop/client", OFFICE, 81).name == "office"


def test_a_pod_with_an_egress_ip_calls_external_addresses_as_itself(lab):
    assert call(lab, "pinned/app", "office").caller == EGRESS_IP
    for way in (EXTERNAL, 80), (NODE_2, 8080):
        assert call(lab, "pinned/app", *way).caller == lab.address("pinned/app")


def test_trace_agrees_with_packets(lab):
    ways = [
        *((address, 80) for address in (BALANCER, LOCAL_IP, EMPTY_IP, OUTWARD_IP, VAULT_BALANCER)),
        *((NODE_1, 30090), (NODE_2, 30090), (NODE_2, 8080), (NODE_2, 8200), (NODE_1, 8300)),
    ]
    inside = "shop/client", "shop/far", "jail/inmate", "node-1"
    probes = [Probe(who, *way) for who in (*inside, "office", "stranger") for way in ways]
    probes += (Probe(who, "svc/shop/local", 80) for who in inside)
    traces = {
        probe: lab.api.get("/v1/trace", **{"from": probe[0], "to": probe[1], "port": probe[2]})
        for probe in probes
    }
    words = {"delivered": "answered", "refused": "refused", "dropped": "silent"}
    expected = {probe: words[one["reason"].split()[0]] for probe, one in traces.items()}
    for outcome in words.values():
        alike = [probe for probe in probes if expected[probe] == outcome]
        answers = lab.probe_all(alike, 1 if outcome == "silent" else PATIENCE)
        assert alike
        assert [
            probe for probe, one in zip(alike, answers, strict=True) if one.outcome != outcome
        ] == []
