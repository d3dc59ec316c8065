"""A gateway router between tenants and the lab's external network."""

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.held_calls import Greeter, HeldCall
from tests.support.logical import logical, nat, port, router, switch
from tests.support.manifests import text
from tests.support.tap import Host, Tap
from tests.support.verdicts import holds
from tests.support.waiting import eventually

OUTSIDER, FLOATING, FORWARDED = "198.51.100.7", "198.51.100.50", "198.51.100.51"
INSIDE, FAR = "10.0.0.0/24", "203.0.113.9"
WAYS = (80, "tcp"), (80, "udp"), (None,)


def gateway(tenant, node, address, *rules):
    outside = {"switch": "outside", "ip": address}
    default = [{"prefix": "0.0.0.0/0", "nextHop": OUTSIDER}]
    return router(
        f"{tenant}-gw",
        tenant,
        outside,
        node=node,
        routes=default,
        nat=[nat("snat", address, INSIDE), *rules],
    )


RED = gateway(
    "red",
    "node-1",
    "198.51.100.2",
    nat("floating", FLOATING, "10.0.0.12"),
    nat("dnat", FORWARDED, "10.0.0.11"),
)
BLUE = gateway("blue", "node-2", "198.51.100.3")


@pytest.fixture(scope="module")
def lab(start_lab):
    tenants = [
        one
        for name in ("red", "blue")
        for one in (
            switch(name, INSIDE),
            port(f"{name}-1", name, ip="10.0.0.11"),
            port(f"{name}-2", name, "node-2", ip="10.0.0.12"),
        )
    ]
    return start_lab(
        text(
            *tenants,
            switch("outside", "198.51.100.0/24", external=True),
            logical("ExternalHost", "outsider", ip=OUTSIDER),
            RED,
            BLUE,
        )
    )


def heard(lab, *pairs):
    answers = lab.probe_all([Probe(*pair, 80) for pair in pairs], timeout=5)
    return [(answer.name, answer.caller) for answer in answers]


def test_snat_and_floating_addresses_with_the_next_hop_found_by_arp(lab):
    callers = ["red-1", "red-2", "blue-1", "blue-2"]
    seen = [caller for _, caller in heard(lab, *((name, OUTSIDER) for name in callers))]
    assert seen == ["198.51.100.2", FLOATING, "198.51.100.3", "198.51.100.3"]
    found = lab.api.get("/v1/mac-bindings", ip=OUTSIDER)["items"]
    assert {(one["mac"], one["source"]) for one in found} == {
        (Host.mac_of(lab, "outsider"), "learned")
    }
    holds(
        lab, [(name, OUTSIDER, *rest) for name in callers for rest in ((None,), (80, "udp", 4000))]
    )


def test_dnat_and_floating_addresses_let_outsiders_in(lab):
    assert heard(lab, ("outsider", FLOATING), ("outsider", FORWARDED)) == [
        ("red-2", OUTSIDER),
        ("red-1", OUTSIDER),
    ]
    holds(
        lab,
        [("outsider", FLOATING, None), ("outsider", "198.51.100.2", None)],
        [("outsider", "198.51.100.2", 80)],
    )


def test_a_floating_address_serves_its_own_tenant_and_another(lab):
    calls = [(name, FLOATING) for name in ("red-1", "red-2", "blue-1")]
    assert heard(lab, *calls) == [
        ("red-2", caller) for caller in ("198.51.100.2", FLOATING, "198.51.100.3")
    ]


def test_hidden_addresses_cannot_be_routed_to_from_outside(lab):
    mac = lab.api.get("/v1/logicalrouters/red-gw")["spec"]["ports"][1]["mac"]
    outsider = Host.of(lab, "outsider")
    with Tap(lab, "outsider") as out, Tap(lab, "red-1") as into:
        out.send(
            outsider.datagram(Host("10.0.0.11", mac), b"direct"),
            outsider.datagram(Host(FORWARDED, mac), b"by dnat"),
        )
        into.awaits(b"by dnat")
        assert not into.holding(b"direct")


def test_no_port_reaches_a_tunnel_port_through_the_gateway(lab):
    holds(
        lab,
        [("red-1", "outsider", 6082, "udp")],
        [("red-1", "outsider", port, "udp") for port in (4789, 6081)],
    )


def test_a_gateway_moves_to_another_node(lab):
    lab.apply(text({**RED, "spec": {**RED["spec"], "node": "node-2"}}))
    holds(lab, [("red-1", OUTSIDER, 80), ("outsider", FLOATING, 80)])
    lab.apply(text(RED))


def changed(gateway, **spec):
    return {**gateway, "spec": {**gateway["spec"], **spec}}


@pytest.fixture
def restored(lab):
    yield
    lab.apply(text(RED, BLUE))


@pytest.mark.usefixtures("restored")
def test_snat_of_everything_leaves_inbound_calls_and_the_routers_own_answers_alone(lab):
    rules = [nat("snat", "198.51.100.2", "0.0.0.0/0"), *RED["spec"]["nat"][1:]]
    lab.apply(text(changed(RED, nat=rules)))
    inbound = [("outsider", to, *how) for to in (FLOATING, FORWARDED) for how in WAYS]
    holds(lab, [*inbound, ("outsider", "198.51.100.2", None)])
    calls = (
        ("outsider", FLOATING),
        ("outsider", FORWARDED),
        ("red-1", OUTSIDER),
        ("red-1", FLOATING),
    )
    assert [caller for _, caller in heard(lab, *calls)] == [OUTSIDER] * 2 + ["198.51.100.2"] * 2


def test_a_large_packet_from_outside_is_fragmented_or_reported(lab):
    def ping(*options):
        return lab.run("outsider", "ping", "-nc1", "-W5", *options, FLOATING).stdout

    holds(lab, [("outsider", FLOATING, None), ("red-1", OUTSIDER, 80, "udp", 3000)])
    for options in (("-Mdo", "-s1414"), ("-Mdont", "-s1415"), ("-Mdont", "-s4000")):
        assert " 1 received" in ping(*options)
    assert "mtu = 1442" in ping("-Mdo", "-s1415")
    lab.run("outsider", "ip", "route", "flush", "cache", check=True)


@pytest.mark.usefixtures("restored")
def test_a_new_mac_and_an_address_that_moves_are_announced(lab):
    def believes(host, address, mac):
        return mac in lab.run(host, "ip", "neighbour", "show", address).stdout

    holds(lab, [("outsider", FLOATING, 80), ("red-1", OUTSIDER, 80), ("blue-1", FLOATING, 80)])
    inner, outer = "02:00:00:00:aa:01", "02:00:00:00:aa:02"
    ports = [
        {**one, "mac": mac} for one, mac in zip(RED["spec"]["ports"], (inner, outer), strict=True)
    ]
    lab.apply(text(changed(RED, ports=ports)))
    eventually(
        lambda: believes("outsider", FLOATING, outer) and believes("red-1", "10.0.0.1", inner)
    )

    taken = changed(BLUE, nat=[*BLUE["spec"]["nat"], nat("floating", FLOATING, "10.0.0.12")])
    lab.apply(text(changed(RED, nat=RED["spec"]["nat"][:1]), taken))
    mac = lab.api.get("/v1/logicalrouters/blue-gw")["spec"]["ports"][1]["mac"]
    eventually(lambda: believes("outsider", FLOATING, mac))
    holds(lab, [("outsider", FLOATING, 80), ("red-1", FLOATING, 80)])
    assert {name for name, _ in heard(lab, ("outsider", FLOATING), ("red-1", FLOATING))} == {
        "blue-2"
    }


@pytest.mark.usefixtures("restored")
def test_a_change_of_rules_moves_the_connections_that_it_concerns_and_no_others(lab):
    hiding, floating, _ = RED["spec"]["nat"]
    holds(lab, [("red-1", OUTSIDER, 80), ("outsider", FORWARDED, 80)])
    with (
        Greeter(lab, "outsider"), Greeter(lab, "red-1"), Greeter(lab, "red-2"),
        HeldCall(lab, "red-1", "UDP", OUTSIDER) as out,
        HeldCall(lab, "outsider", "UDP", FORWARDED) as into,
        HeldCall(lab, "outsider", "TCP", FLOATING) as bystander,
    ):  # fmt: skip
        assert (out.ask(), into.ask()) == ("outsider 198.51.100.2", f"red-1 {OUTSIDER}")
        own, moved = (
            nat("floating", "198.51.100.52", "10.0.0.11"),
            nat("dnat", FORWARDED, "10.0.0.12"),
        )
        lab.apply(text(changed(RED, nat=[hiding, floating, own, moved])))
        eventually(
            lambda: (out.ask(), into.ask()) == ("outsider 198.51.100.52", f"red-2 {OUTSIDER}")
        )
        lab.apply(text(RED))
        eventually(lambda: out.ask() == "outsider 198.51.100.2")
        assert bystander.ask() == f"red-2 {OUTSIDER}"


def test_an_addresss_next_holder_inherits_no_way_in(lab):
    lab.apply(text(port("leaver", "red", ip="10.0.0.20")))
    holds(lab, [("leaver", OUTSIDER, 80)])
    mac = lab.api.get("/v1/logicalrouters/red-gw")["spec"]["ports"]
    with Tap(lab, "leaver") as inside, Tap(lab, "outsider") as outside:
        inside.send(
            Host.of(lab, "leaver").datagram(Host(OUTSIDER, mac[0]["mac"]), b"call", 80, 4242)
        )
        outside.awaits(b"call")
    lab.api.delete("/v1/logicalports/leaver", wait=True)
    lab.apply(text(port("heir", "red", ip="10.0.0.20")))
    holds(lab, [("heir", OUTSIDER, 80)])
    outsider = Host.of(lab, "outsider")
    with Tap(lab, "heir") as inside, Tap(lab, "outsider") as outside:
        outside.send(outsider.datagram(Host("198.51.100.2", mac[1]["mac"]), b"late", 4242, 80))
        holds(lab, [("heir", OUTSIDER, 80, "udp")])
        assert not inside.holding(b"late")


@pytest.mark.usefixtures("restored")
def test_replies_are_judged_through_nat(lab):
    def notices():
        return lab.api.get("/v1/trace", **{"from": "far", "to": FLOATING, "port": 80})["notices"]

    lab.apply(text(changed(RED, routes=[]), logical("ExternalHost", "far", ip=FAR)))
    holds(lab, [("outsider", FLOATING, 80)], [("far", FLOATING, 80)])
    assert f"the router has no route to {FAR}" in notices()[0]
    lab.run("outsider", "sysctl", "-qw", "net.ipv4.ip_forward=1", check=True)
    lab.apply(text(RED))
    holds(lab, [("far", FLOATING, 80)])
    assert notices() == []


@pytest.mark.usefixtures("restored")
def test_ipv6_is_translated_too(lab):
    outsider, hidden, floating = "2001:db8::7", "2001:db8::100", "2001:db8::50"
    lab.run("outsider", "sysctl", "-qw", "net.ipv6.conf.eth0.disable_ipv6=0", check=True)
    lab.run(
        "outsider", "ip", "address", "add", f"{outsider}/64", "dev", "eth0", "nodad", check=True
    )
    rules = [nat("snat", hidden, "::/0"), nat("floating", floating.upper(), "fd00:6::12")]
    lab.apply(
        text(
            switch("outside", "198.51.100.0/24", subnet6="2001:db8::/64", external=True),
            switch("six", "10.6.0.0/24", subnet6="fd00:6::/64"),
            port("six-1", "six", ip6="fd00:6::11"),
            port("six-2", "six", "node-2", ip6="fd00:6::12"),
            router(
                "six-gw",
                "six",
                {"switch": "outside", "ip": "198.51.100.6"},
                node="node-1",
                nat=rules,
            ),
        )
    )
    with Greeter(lab, "outsider"), Greeter(lab, "six-2"):
        for caller, to, answer in (
            ("six-1", outsider, f"outsider {hidden}"),
            ("six-2", outsider, f"outsider {floating}"),
            ("outsider", floating, f"six-2 {outsider}"),
            ("six-1", floating, f"six-2 {hidden}"),
        ):
            for protocol in ("TCP", "UDP"):
                with HeldCall(lab, caller, protocol, to) as call:
                    assert call.ask() == answer
            ends = {"from": outsider if caller == "outsider" else caller, "to": to}
            traced = lab.api.get("/v1/trace", **ends, port=80)
            assert (traced["verdict"], traced["notices"]) == ("delivered", [])
    holds(lab, [("six-1", floating, None), ("six-2", outsider, None), ("six-1", outsider, None)])
    lab.api.delete("/v1/logicalports/six-1", wait=True)  # which flushes beside pings' entries
    assert "mtu=1442" in lab.run("outsider", "ping", "-nc1", "-W5", "-s1450", floating).stdout
