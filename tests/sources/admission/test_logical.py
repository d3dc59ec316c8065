import random
import re

import pytest

from ryu_apps.errors import ConflictError, InvalidError, RyushiftError
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.resource import every
from tests.support.lab import ROOT
from tests.support.networks import PUBLIC, A, B, acl, balancer, group, nat, port, router, switch
from tests.support.writing import State, of, pod

EVERYTHING = (
    *(A, B, router("r", "a", "b"), port("vm"), port("box", "b", parent="vm", vlan=7)),
    *(port("db", "b"), group("dbs", "db"), acl("closed", portGroup="dbs")),
    balancer("lb", "10.0.0.100", "10.0.1.2"),
)


def spec(state, name):
    return state.one("LogicalPort", name).spec


def test_the_manuals_example_is_completed():
    text = (ROOT / "docs/logical-networks.md").read_text()
    state = State(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1])
    web, db = spec(state, "web"), spec(state, "db")
    assert (web.node, web.ip, web.mac) == ("node-1", "10.0.0.2", "0a:58:0a:00:00:02")
    assert (db.node, db.ip) == ("node-2", "10.0.1.2")
    found = state.one("LogicalRouter", "router")
    assert [one.ip for one in found.spec.ports] == ["10.0.0.1", "10.0.1.1"]
    assert [(keys.router, keys.switch) for keys in found.status.ports.values()] == [(1, 1), (2, 1)]
    assert state.one("LogicalPort", "web").status.key == 2


def test_a_subnet_is_allocated_clear_of_the_declared_ones():
    state = State(switch("new"), switch("wide", "10.0.0.0/16"), switch("small", "10.1.0.64/26"))
    assert state.one("LogicalSwitch", "new").spec.subnet == "10.1.1.0/24"
    state = State(switch("new"), switch("all", "10.0.0.0/8"))
    assert state.one("LogicalSwitch", "new").spec.subnet == "100.64.0.0/24"


def test_allocation_leaves_alone_whatever_the_same_write_declares():
    state = State(
        *(A, port("free"), port("fixed", ip="10.0.0.2"), balancer("lb", "10.0.0.3")),
        port("odd", ip="10.0.0.99", mac="0a:58:0a:00:00:04"),
        router("gw", "a", node="node-1", nat=[nat("dnat", "10.0.0.5", "10.9.9.9")]),
    )
    assert spec(state, "free").ip == "10.0.0.6"


def test_values_are_kept_in_one_spelling():
    more = ["10.9.0.1", "FD00:0:0::/48"]
    state = State(
        switch("a", subnet6="FD00:0001:0::/64"),
        port("vm", ip6="fd00:1:0:0::0A", mac="52:54:00:AA:BB:CC", allowedAddresses=more),
    )
    vm = spec(state, "vm")
    assert (vm.ip6, vm.mac) == ("fd00:1::a", "52:54:00:aa:bb:cc")
    assert vm.allowed_addresses == ("10.9.0.1/32", "fd00::/48")


def test_nothing_moves_when_applied_again_or_among_newcomers():
    state = State(*EVERYTHING)
    assert not state.write(*EVERYTHING)
    assert not state.write(*state.export())
    changes = state.write(switch("c"), port("first"), *reversed(EVERYTHING))
    assert {change.key.name for change in changes} == {"c", "first"}


def test_an_export_keeps_its_keys_where_they_are_free():
    state = State(switch("old"), port("gone", "old", node="node-1"), *EVERYTHING)
    state.write(router("r", "b", node="node-2"))
    state.delete("LogicalPort", "gone")
    state.delete("LogicalSwitch", "old")
    assert State(*reversed(state.export())).resources == state.resources
    taken = state.one("LogicalSwitch", "a").status.key
    state.write(switch("copy") | {"status": {"key": taken}})
    assert state.one("LogicalSwitch", "copy").status.key != taken


def test_a_datapaths_key_is_not_reused_by_the_write_that_frees_it():
    state = State(A)
    before = state.one("LogicalSwitch", "a").status.key
    state.write(B, prune=True)
    assert state.one("LogicalSwitch", "b").status.key != before


def test_two_ports_can_swap_addresses():
    state = State(A, port("x", ip="10.0.0.2"), port("y", ip="10.0.0.3"))
    state.write(port("x", ip="10.0.0.3"), port("y", ip="10.0.0.2"))
    assert spec(state, "x").mac == "0a:58:0a:00:00:03"


def test_a_child_follows_its_parent():
    state = State(port("box", parent="vm", vlan=7), A, port("vm", node="node-1"))
    state.write(port("vm", node="node-2", port="tap-vm"))
    assert (spec(state, "box").node, spec(state, "box").port) == ("node-2", "tap-vm")
    assert len({one.status.zone for one in state.find(every(LogicalPort))}) == 2


def test_ports_imply_nodes_and_leave_one_that_is_pruned():
    assert (
        len(State(switch("a", "10.0.0.0/16"), *(port(f"p{n}") for n in range(501))).subnets()) == 3
    )
    state = State(of("Node", "x"), *EVERYTHING)
    address = spec(state, "vm").ip
    state.write(of("Node", "y"), *EVERYTHING, prune=True)
    assert {one.spec.node for one in state.find(every(LogicalPort))} == {"y"}
    assert (state.names("Node"), spec(state, "vm").ip) == (["y"], address)


def test_ports_leave_a_node_that_the_start_up_files_drop():
    state = State()
    state.start(of("Node", "x"), *EVERYTHING)
    state.start(of("Node", "y"), *EVERYTHING)
    assert {one.spec.node for one in state.find(every(LogicalPort))} == {"y"}


@pytest.mark.parametrize(
    ("kind", "name", "user"),
    [
        ("LogicalSwitch", "a", "LoadBalancer lb, LogicalPort vm, LogicalRouter r"),
        ("LogicalPort", "vm", "LogicalPort box"),
        ("LogicalPort", "db", "PortGroup dbs"),
        ("PortGroup", "dbs", "ACL closed"),
        ("Node", "node-2", "LogicalPort db"),
    ],
)
def test_what_is_in_use_cannot_be_deleted(kind, name, user):
    with pytest.raises(ConflictError, match=f"{kind} {name} is still in use by {user}"):
        State(*EVERYTHING).delete(kind, name)


def test_pruning_takes_the_lot_but_nothing_that_is_still_needed():
    state = State(*EVERYTHING)
    with pytest.raises(ConflictError, match="LogicalSwitch a is still in use by LogicalPort vm"):
        state.write(port("vm"), prune=True)
    state.write(pod("red/web"), prune=True)
    assert not any(map(state.names, ("LogicalSwitch", "LogicalPort", "ACL", "LogicalRouter")))


def test_a_subnet_changes_only_if_what_is_on_it_fits_or_may_move():
    state = State(A, port("vm"), router("r", "a"))
    state.write(switch("a", "10.0.0.0/16", subnet6="fd00::/64"))
    assert (spec(state, "vm").ip, spec(state, "vm").ip6) == ("10.0.0.2", "fd00::2")
    assert state.one("LogicalRouter", "r").spec.ports[0].ip6 == "fd00::1"
    with pytest.raises(ConflictError, match=r"LogicalRouter r: .* 10.0.0.1 .* LogicalSwitch a"):
        state.write(switch("a", "10.7.0.0/24"))
    state.write(switch("a", "10.7.0.0/24"), port("vm"), router("r", "a"))
    vm = spec(state, "vm")
    assert (vm.ip, vm.ip6, vm.mac) == ("10.7.0.2", "", "0a:58:0a:07:00:02")
    assert "given fresh addresses" in state.notices


def test_a_start_up_file_can_change_a_subnet_under_unchanged_ports():
    state, rest = State(), (port("vm"), router("r", "a"))
    state.start(A, *rest)
    state.start(switch("a", "10.7.0.0/24"), *rest)
    assert (spec(state, "vm").ip, spec(state, "vm").mac) == ("10.7.0.2", "0a:58:0a:07:00:02")


def test_two_routers_on_a_link_do_not_take_their_own_next_hops():
    def towards(hop):
        return [{"prefix": "0.0.0.0/0", "nextHop": hop}]

    state = State(A, router("x", "a", routes=towards("10.0.0.1")), router("y", "a"))
    assert [state.one("LogicalRouter", n).spec.ports[0].ip for n in "xy"] == [
        "10.0.0.2",
        "10.0.0.1",
    ]


def test_a_gateways_addresses_are_held_on_the_physical_network():
    rules = [
        nat("snat", "192.168.0.13", "10.0.0.0/24"),
        nat("floating", "192.168.0.14", "10.0.0.2"),
    ]
    outside = {"switch": "public", "ip": "192.168.0.13"}
    state = State(A, PUBLIC, router("gw", "a", outside, node="node-1", nat=rules))
    assert len(set(state.one("LogicalRouter", "gw").status.zones)) == 2
    state.write(of("Node", "next"))
    assert state.one("HostSubnet", "next").host_ip == "192.168.0.15"
    for rival in (
        [of("ExternalHost", "h", spec={"ip": "192.168.0.14"})],
        [of("NetNamespace", "red", egressIPs=["192.168.0.14"])],
        [router("two", "public", node="node-2", nat=[nat("snat", "192.168.0.14", "10.1.0.1")])],
        [
            switch("also", "192.168.0.0/24", external=True),
            router("two", {"switch": "also", "ip": "192.168.0.14"}, node="node-2"),
        ],
    ):
        with pytest.raises(ConflictError, match=r"192.168.0.14 .* LogicalRouter gw"):
            state.write(*rival)


def test_an_acls_ip_version_is_read_from_yaml():
    text = """{apiVersion: ryushift.io/v1, kind: ACL, metadata: {name: six},
        spec: {switch: a, direction: to-lport, action: drop, match: {ipVersion: 6}}}"""
    assert State(A, text).one("ACL", "six").spec.match.ip_version == 6


def test_acls_that_tie_get_a_notice():
    state = State(A, acl("no", switch="a"), acl("out", "allow", "from-lport", switch="a"))
    assert not state.notices
    state.write(acl("yes", "allow", switch="a"))
    assert "either may win: ACL yes" in state.notices


def gateway(*rules):
    return router("gw", "a", "public", node="node-1", nat=rules)


def route(prefix, hop):
    return router("r", "a", routes=[{"prefix": prefix, "nextHop": hop}])


def matching(**match):
    return acl("x", switch="a", match=match)


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (switch('x" || 1'), "metadata.name: expected"),
        (switch("x", "10.0.0.1/24"), 'did you mean "10.0.0.0/24"'),
        (switch("x", "10.0.0.0/31"), "a /30 or larger"),
        (switch("x", subnet6="fd00::/48"), "an IPv6 /64"),
        (switch("x", subnet6="fe80::/64"), "link-local"),
        (switch("x", external=True), "spec.subnet: missing"),
        (switch("x", dhcp={"dnsServers": ["a); drop;"]}), "an IPv4 address"),
        (port("x", "publik"), 'LogicalSwitch publik does not exist; did you mean "public"'),
        (port("10.0.0.7"), "taken for an address"),
        (port("x", "b", ip6="fd00:1::5%x"), "an IPv6 address"),
        (port("x", mac="01:00:5e:00:00:01"), "a unicast MAC"),
        *((port("x", port=name), "node's devices") for name in ("genev0", "ext-3", "eth0")),
        (port("x", parent="vm"), "a child port needs one"),
        (port("x", parent="vm", vlan=4095), "from 1 to 4094"),
        (port("x", vlan=3), "only a port that has a parent"),
        (port("x", parent="nobody", vlan=3), "LogicalPort nobody does not exist"),
        (port("x", allowedAddresses=["10.0.0.5/24"]), "not where a network starts"),
        (port("x", annotations={"ryushift.io/address": "static"}), 'expected "dhcp"'),
        (router("r", "a", "a"), "given twice"),
        (route("::/0", "10.0.0.9"), "an IPv6 address"),
        (router("r", "a", nat=[nat("snat", "10.0.0.1", "10.1.0.0/24")]), "give it a spec.node"),
        (gateway(nat("dnat", "192.168.9.9", "10.0.0.0/24")), "logicalIP: expected an IPv4 address"),
        (gateway(nat("snat", "192.168.9.9", "fd00::/64")), "an IPv4 CIDR"),
        (gateway(*(nat("dnat", "192.168.9.9", f"10.0.0.{n}") for n in (2, 3))), "only snat rules"),
        (gateway(*(nat("floating", f"192.168.9.{n}", "10.0.0.2") for n in (2, 3))), "already says"),
        (group("g", "vm", "nobody"), "LogicalPort nobody does not exist"),
        (acl("x"), "exactly one of portGroup and switch"),
        (acl("x", switch="a", portGroup="g"), "exactly one of portGroup and switch"),
        (acl("x", switch="a", priority=40000), "from 0 to 32767"),
        (matching(protocl="TCP"), 'did you mean "protocol"'),
        (matching(protocol="ICMP", ports=[{"port": 1}]), "TCP, UDP or SCTP"),
        (matching(protocol="TCP", ports=[{"port": 90, "endPort": 80}]), "from 90 to 65535"),
        (matching(sourcePorts=[{"port": 1}]), "sourcePorts: they need a protocol"),
        (matching(protocol="UDP", icmpTypes=[{"type": 8}]), "they need the protocol ICMP"),
        (matching(protocol="ICMP", icmpTypes=[{"type": 8}]), "give an ipVersion"),
        (matching(protocol="ICMP", ipVersion=4, icmpTypes=[{"type": 256}]), "from 0 to 255"),
        (gateway(nat("dnat", "fd00::9", "10.0.0.2")), "logicalIP: expected an IPv6 address"),
        (balancer("x", "fd09::1", "10.0.0.2"), "ip: expected an IPv6 address"),
        (matching(source={}), "spec.match.source: it is empty"),
        (matching(source={"portGroups": ["g"]}), "PortGroup g does not exist"),
        (matching(ipVersion=6, source={"cidrs": ["10.0.0.0/8"]}), "no packet meets it"),
        (balancer("x", "10.9.0.1", on=[]), "spec.switches: it is empty"),
        (balancer("x", "10.9.0.1", "10.9.0.1"), "the virtual address itself"),
    ],
)
def test_invalid_input_is_refused(document, problem):
    with pytest.raises(InvalidError, match=re.escape(problem)):
        State(A, B, PUBLIC, port("vm"), document)


@pytest.mark.parametrize(
    ("document", "problem"),
    [
        (port("x", ip="10.0.0.2"), "10.0.0.2 is already used by LogicalPort vm"),
        (port("x", ip="10.0.0.100"), "already used by LoadBalancer lb"),
        (port("x", ip="10.0.0.255"), "not a host's address in 10.0.0.0/24"),
        (port("x", ip6="fd00::5"), "it has no subnet6"),
        (port("x", mac="0A:58:0A:00:00:02"), "already used by LogicalPort vm"),
        (port("x", node="node-1", port="web0"), "already used by Pod red/web"),
        (pod("red/x", "node-1", None, {"ryushift.io/port": "vm0"}), "used by LogicalPort vm"),
        (port("x", "public"), "is external"),
        (port("x", parent="vm", vlan=7), "7 is already used by LogicalPort box"),
        (port("x", parent="box", vlan=8), "LogicalPort box is itself a child"),
        (port("x", parent="x", vlan=8), "LogicalPort x is itself a child"),
        (port("vm", parent="db", vlan=8), "LogicalPort vm is itself a child"),
        (port("x", parent="vm", vlan=8, node="node-2"), "spec.node: a child has that of its"),
        (port("node-1"), "already used by Node node-1"),
        (of("Node", "vm"), "already used by LogicalPort vm"),
        (of("ExternalHost", "vm"), "already used by LogicalPort vm"),
        (router("r", "a", "wide"), "of LogicalSwitch wide overlaps 10.0.0.0/24 of LogicalSwitch a"),
        (router("r", "public"), "only a router with spec.node"),
        (route("0.0.0.0/0", "10.5.0.1"), "on none of the router's switches"),
        (route("10.0.0.0/24", "10.0.0.9"), "needs no route"),
        (route("0.0.0.0/0", "10.0.0.1"), "the router's own address"),
        (gateway(nat("snat", "8.8.8.8", "10.0.0.0/24")), "on none of the router's switches"),
        (gateway(nat("snat", "192.168.0.11", "10.0.0.0/24")), "used by HostSubnet node-1"),
        (gateway(nat("dnat", "10.0.0.100", "10.0.0.2")), "used by LoadBalancer lb"),
        (
            router("r", "a", node="node-1", nat=[nat("dnat", "10.0.0.1", "10.0.0.2")]),
            "only snat may use",
        ),
        (switch("a", "10.0.0.0/24", external=True), "is external"),
        (acl("x", switch="public"), "is external"),
        (balancer("x", "10.0.0.100"), "already used by LoadBalancer lb"),
        (balancer("x", "10.0.0.2"), "already used by LogicalPort vm"),
    ],
)
def test_conflicts_are_refused(document, problem):
    state = State(*EVERYTHING, PUBLIC, switch("wide", "10.0.0.0/16"))
    state.write(
        port("vm", port="vm0"), pod("red/web", "node-1", None, {"ryushift.io/port": "web0"})
    )
    with pytest.raises(ConflictError, match=re.escape(problem)):
        state.write(document)


def test_a_full_subnet_is_named():
    with pytest.raises(
        ConflictError, match=r"no address is left in 10.0.0.0/30 of LogicalSwitch a"
    ):
        State(switch("a", "10.0.0.0/30"), port("x"), port("y"))


def _any_manifest(rng):
    def pick(*choices):
        return rng.choice(choices)

    ls, lp, node = pick(*"ab"), pick(*"pqrs"), pick(None, None, "node-1", "node-2")
    address = f"10.0.{rng.randrange(2)}.{rng.randrange(1, 6)}"
    rules = [nat(pick("snat", "floating"), address, "10.9.0.1")] * bool(node)
    return pick(
        switch(ls, pick(None, "10.0.0.0/24", "10.0.1.0/24"), subnet6=pick(None, f"fd00:{ls}::/64")),
        port(lp, ls, node=node, ip=pick(None, address), port=pick(None, "tap0")),
        port(lp, ls, parent=pick(*"pqrs"), vlan=pick(1, 2)),
        router(pick(*"xy"), *rng.sample("ab", pick(1, 2)), node=node, nat=pick([], rules)),
        group("g", lp),
        acl("acl", portGroup="g"),
        balancer("lb", address, "10.0.0.2", on=[ls]),
    )


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_admitted_is_unique_and_compiles(seed):
    rng, state, admitted = random.Random(seed), State(A, B), 0
    for _ in range(200):
        documents = [_any_manifest(rng) for _ in range(rng.randint(1, 3))]
        try:
            if rng.random() < 0.15:
                state.delete(documents[0]["kind"], documents[0]["metadata"]["name"])
            else:
                state.write(*documents)
        except RyushiftError:
            continue
        admitted += 1
        held = list(_held(state))
        assert len(held) == len(set(held))
        assert all(all(one) for one in held)
        if admitted % 8 == 0:
            Compiler(BR_INT.root, state, "node-1").settle()
            assert State(*state.export()).resources == state.resources
    assert admitted > 30


def _held(state):
    for one in state.find(every(LogicalPort)):
        on, node = one.spec.switch, one.spec.node
        yield from ((on, value) for value in (*one.addresses, one.spec.mac, one.status.key))
        yield node, one.status.zone
        yield (node, one.spec.port, one.spec.vlan or "untagged")
        assert bool(one.spec.ip6) == bool(state.one("LogicalSwitch", on).spec.subnet6)
    for one in state.find(every(LogicalRouter)):
        yield from ((one.spec.node, zone) for zone in one.status.zones)
        for end in one.spec.ports:
            keys = one.status.ports[end.switch]
            yield one.name, keys.router
            yield from ((end.switch, value) for value in (*end.addresses, end.mac, keys.switch))
