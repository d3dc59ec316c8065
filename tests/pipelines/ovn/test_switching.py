"""Logical switches, by real packets across two nodes."""

from socket import inet_ntoa

import pytest
from ryu.lib.packet import arp, dhcp, geneve, udp

from ryu_apps.lab.handle import Probe
from tests.support.logical import port, switch
from tests.support.manifests import text
from tests.support.tap import BROADCAST, Host, Tap
from tests.support.verdicts import holds
from tests.support.waiting import eventually

EVERYONE = Host("255.255.255.255", BROADCAST)
TENANTS = [
    one
    for name in ("red", "blue")
    for one in (
        switch(name, "10.0.0.0/24", dhcp={"dnsServers": ["10.0.0.53"]}),
        port(f"{name}-1", name, ip="10.0.0.11"),
        port(f"{name}-2", name, "node-2", ip="10.0.0.12"),
        port(f"{name}-3", name, ip="10.0.0.13"),
    )
]


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        text(
            *TENANTS,
            port("red-vm", "red", "node-2", ip="10.0.0.14", mac="learn"),
            port("red-open", "red", ip="10.0.0.15", portSecurity=False),
            port("container", "blue", ip="10.0.0.16", parent="red-1", vlan=42),
            port("sibling", "red", ip="10.0.0.17", parent="red-1", vlan=43),
        )
    )


def test_tenants_with_the_same_addresses_never_see_each_other(lab):
    with (
        Tap(lab, "blue-2") as far,
        Tap(lab, "blue-3") as near,
        Tap(lab, "red-1") as out,
        Tap(lab, "red-2") as heard,
    ):
        for tenant in ("red", "blue"):
            answers = lab.probe_all([Probe(f"{tenant}-1", f"10.0.0.1{n}", 80) for n in (2, 3)])
            assert [answer.name for answer in answers] == [f"{tenant}-2", f"{tenant}-3"]
        red = Host.of(lab, "red-1")
        out.send(
            *(
                red.datagram(to, b"secret")
                for to in (EVERYONE, Host.of(lab, "blue-2"), Host.of(lab, "blue-3"))
            )
        )
        heard.awaits(b"secret", 2)
        holds(lab, [("blue-1", "blue-2", 80)], [("blue-1", "10.0.0.14", 80)])
        assert not far.holding(b"secret") + near.holding(b"secret")


def test_geneve_carries_the_datapath_and_both_ports(lab):
    def key(kind, name):
        return lab.api.get(f"/v1/{kind}/{name}")["status"]["key"]

    with Tap(lab, "node-2") as underlay, Tap(lab, "blue-1") as out:
        out.send(Host.of(lab, "blue-1").datagram(Host.of(lab, "blue-2"), b"tunnelled"))
        [frame] = underlay.awaits(b"tunnelled")
    header = geneve.geneve.parser(frame[42:])[0]
    [option] = header.options
    assert (frame[36:38], header.vni) == ((6081).to_bytes(2, "big"), key("logicalswitches", "blue"))
    assert (option.option_class, option.type) == (0x0102, 0x80)
    assert int.from_bytes(option.buf, "big") == key("logicalports", "blue-1") << 16 | key(
        "logicalports", "blue-2"
    )


def test_a_broadcast_reaches_each_other_port_once(lab):
    with (
        Tap(lab, "red-3") as out,
        Tap(lab, "red-open") as near,
        Tap(lab, "red-2") as far,
        Tap(lab, "red-vm") as vm,
    ):
        out.send(
            *(
                Host.of(lab, "red-3").datagram(EVERYONE, marker)
                for marker in (b"to all", b"the end")
            )
        )
        for tap in (near, far, vm):
            tap.awaits(b"the end")
        assert [len(tap.holding(b"to all")) for tap in (out, near, far, vm)] == [0, 1, 1, 1]


def test_port_security_binds_a_port_to_its_mac_and_address(lab):
    liar, victim, listener = (Host.of(lab, name) for name in ("red-3", "red-1", "red-2"))
    lies = [Host(victim.ip, liar.mac), Host(liar.ip, victim.mac), victim]
    with Tap(lab, "red-3") as out, Tap(lab, "red-open") as unsecured, Tap(lab, "red-2") as into:
        for lie in lies:
            out.send(lie.datagram(listener, b"forged"), lie.arp("10.0.0.99") + b"forged")
        out.send(liar.datagram(Host("10.0.0.99", listener.mac), b"forged"))
        out.send(liar.datagram(listener, b"honest"), liar.arp("10.0.0.99") + b"honest")
        unsecured.send(*(lie.datagram(listener, b"permitted") for lie in lies))
        into.awaits(b"honest", 2)
        into.awaits(b"permitted", 3)
        assert not into.holding(b"forged")


def test_the_switch_answers_arp_for_a_known_address(lab):
    asker, target = Host.of(lab, "blue-3"), Host.of(lab, "blue-2")
    with Tap(lab, "blue-3") as out, Tap(lab, "blue-2") as into:
        out.send(asker.arp(target.ip) + b"who has", asker.datagram(target, b"the end"))
        out.awaits(b"who has")
        into.awaits(b"the end")
        assert (arp.ARP_REPLY, target.mac) in [
            (one.opcode, one.src_mac) for one in out.layers(arp.arp)
        ]
        assert not into.holding(b"who has")


def test_a_port_whose_mac_is_learned_is_reached_both_ways(lab):
    holds(
        lab,
        [(a, b, 80) for a, b in (("red-1", "red-vm"), ("red-vm", "red-1"), ("red-2", "red-vm"))],
    )


def test_a_child_port_is_on_its_own_switch(lab):
    holds(
        lab,
        [
            ("container", "blue-2", 80),
            ("blue-1", "container", 80),
            ("red-1", "sibling", 80),
            ("sibling", "red-2", 80),
        ],
        [("red-1", "10.0.0.16", 80), ("container", "10.0.0.17", 80)],
    )


@pytest.mark.parametrize(
    ("kind", "wanted", "answer", "address"),
    [
        (dhcp.DHCP_DISCOVER, None, dhcp.DHCP_OFFER, "10.0.0.12"),
        (dhcp.DHCP_REQUEST, bytes([10, 0, 0, 12]), dhcp.DHCP_ACK, "10.0.0.12"),
        (dhcp.DHCP_REQUEST, bytes([10, 0, 0, 11]), 6, "0.0.0.0"),
    ],
)
def test_dhcp_gives_a_port_its_own_address_only(lab, kind, wanted, answer, address):
    client = Host("0.0.0.0", Host.mac_of(lab, "blue-2"))
    asked = [dhcp.option(53, bytes([kind]))] + [dhcp.option(50, wanted)] * bool(wanted)
    request = dhcp.dhcp(dhcp.DHCP_BOOT_REQUEST, client.mac, dhcp.options(asked), xid=0x5EED5EED)
    with Tap(lab, "blue-2") as tap:
        tap.send(client.ip_frame(EVERYONE, udp.udp(68, 67), request, proto=17))
        tap.awaits(b"\x5e\xed\x5e\xed")
        [reply] = tap.layers(dhcp.dhcp)
    options = {option.tag: option.value for option in reply.options.option_list}
    assert (options[53][0], reply.yiaddr) == (answer, address)
    if answer != 6:
        assert (options[1], options[6], options[26]) == (
            b"\xff\xff\xff\0",
            bytes([10, 0, 0, 53]),
            (1442).to_bytes(2, "big"),
        )


@pytest.mark.parametrize(("name", "server"), [("blue-2", "10.0.0.1"), ("red-2", "10.0.0.0")])
@pytest.mark.parametrize(("kind", "leased"), [(dhcp.DHCP_REQUEST, True), (8, False)])
def test_dhcp_answers_a_renewal_and_an_inform_by_unicast(lab, name, server, kind, leased):
    """Red has a port with no port security, which is free to use the first address."""
    client = Host.of(lab, name)
    options = dhcp.options([dhcp.option(53, bytes([kind]))])
    request = dhcp.dhcp(
        dhcp.DHCP_BOOT_REQUEST, client.mac, options, xid=0x5EED5EED, ciaddr=client.ip
    )
    with Tap(lab, name) as tap:
        tap.send(client.arp(server))
        [found] = eventually(lambda: [one for one in tap.layers(arp.arp) if one.src_ip == server])
        tap.send(client.ip_frame(Host(server, found.src_mac), udp.udp(68, 67), request, proto=17))
        [frame] = tap.awaits(b"\x5e\xed\x5e\xed")
        [reply] = tap.layers(dhcp.dhcp)
    options = {option.tag: option.value for option in reply.options.option_list}
    assert (options[53][0], inet_ntoa(options[54]), inet_ntoa(frame[30:34])) == (
        5,
        server,
        client.ip,
    )
    assert (51 in options, reply.yiaddr) == (leased, client.ip if leased else "0.0.0.0")
    assert options[6] == bytes([10, 0, 0, 53])
