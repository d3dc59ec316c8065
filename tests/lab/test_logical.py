"""The lab gives logical ports their hosts, and nodes their br-int."""

import sys

import pytest

from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.lab.handle import Probe
from tests.support.logical import logical, port, router, switch
from tests.support.nova import Nova
from tests.support.waiting import eventually


def annotated(manifest, name, value):
    manifest["metadata"]["annotations"] = {f"ryushift.io/{name}": value}
    return manifest


def together(*items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        together(
            switch("red", "10.0.0.0/20", subnet6="fd00:1::/64"),
            switch("blue", "10.0.0.0/20", subnet6="fd00:1::/64"),
            *(
                port(f"{tenant}-{n}", tenant, f"node-{n}", ip=f"10.0.0.1{n}", ip6=f"fd00:1::1{n}")
                for tenant in ("red", "blue")
                for n in (1, 2)
            ),
        )
    )


def first(capture, text):
    return next(frame.data for frame in capture.frames(10) if text in frame.data)


def says(lab, endpoint, *argv):
    return lab.run(endpoint, *argv, check=True).stdout.strip()


def test_a_host_serves_port_80_on_both_families_across_geneve(lab):
    with lab.capture("node-2") as underlay:
        assert says(lab, "red-1", "curl", "-sm10", "10.0.0.12") == "red-2 answers 10.0.0.11"
        frame = first(underlay, b"GET / HTTP")
    assert int.from_bytes(frame[36:38], "big") == 6081
    assert frame[50:53] == bytes([0x01, 0x02, 0x80])
    assert says(lab, "blue-1", "curl", "-sm10", "[fd00:1::12]") == "blue-2 answers fd00:1::11"
    for address in ("10.0.0.12", "fd00:1::12"):
        assert lab.probe("red-1", address, port=80, protocol="udp", timeout=10).name == "red-2"


def test_a_full_sized_packet_fits_the_tunnel(lab):
    ping = ["ping", "-c1", "-W10", "-Mdo", "10.0.0.12", "-s"]
    assert lab.run("red-1", *ping, 1414).returncode == 0
    assert lab.run("red-1", *ping, 1415).returncode != 0


@pytest.mark.parametrize("ipv6", [False, True])
@pytest.mark.parametrize("protocol", ["icmp", "tcp", "udp", "sctp"])
def test_a_probe_tells_its_destination_from_a_host_with_the_same_address(lab, protocol, ipv6):
    ends = [("red-1", "red-2"), ("red-1", "blue-2"), ("blue-1", "blue-2"), ("red-1", "blue-1")]
    probes = [Probe(*pair, 80, protocol, ipv6=ipv6) for pair in ends]
    # This also makes red-1 listen, as only a probe by name opens an SCTP port.
    probes.append(Probe("red-2", "red-1", 80, protocol, ipv6=ipv6))
    outcomes = [answer.outcome for answer in lab.probe_all(probes, timeout=10)]
    assert outcomes == ["answered", "another", "answered", "another", "answered"]


def test_an_address_that_tenants_share_names_no_endpoint(lab):
    with pytest.raises(InvalidError, match="blue-1, red-1; give a name"):
        lab.run("10.0.0.11", "true")
    with pytest.raises(InvalidError, match="node-1 has no such address"):
        lab.probe("red-1", "node-1", ipv6=True)


def test_a_node_has_br_int_only_while_it_has_ports(lab):
    lab.apply("{apiVersion: v1, kind: Node, metadata: {name: spare}}")
    assert "br-int" not in says(lab, "spare", "ovs-vsctl", "list-br")
    for _ in range(2):
        lab.apply(port("settler", "red", node="spare"))
        assert lab.pings("settler", "red-1", timeout=10)
        settings = says(lab, "spare", "ovs-vsctl", "list", "Bridge", "br-int")
        assert "spare/br-int" in settings
        assert "secure" in settings
        lab.api.delete("/v1/logicalports/settler")
        assert "br-int" not in says(lab, "spare", "ovs-vsctl", "list-br")


def test_default_routes_follow_the_first_router(lab):
    def gateways():
        shown = says(lab, "blue-1", "sh", "-c", "ip route show default; ip -6 route show default")
        return [line.split()[2] for line in shown.splitlines()]

    assert gateways() == []
    lab.apply(router("m", {"switch": "blue", "ip": "10.0.0.2", "ip6": "fd00:1::2"}))
    assert gateways() == ["10.0.0.2", "fd00:1::2"]
    lab.apply(router("a", {"switch": "blue", "ip": "10.0.0.3", "ip6": "fd00:1::3"}))
    assert gateways() == ["10.0.0.3", "fd00:1::3"]
    for name in "am":
        lab.api.delete(f"/v1/logicalrouters/{name}")
    assert gateways() == []


def test_a_dhcp_host_has_only_what_the_controller_gave_it(lab):
    def leased(**dhcp):
        return switch("leased", "10.9.0.0/24", dhcp=dhcp)

    asking = annotated(port("asker", "leased", ip="10.9.0.9"), "address", "dhcp")
    lab.apply(together(leased(enabled=False), asking))
    assert says(lab, "asker", "ip", "-4", "address", "show", "eth0") == ""

    lab.apply(together(leased(dnsServers=["10.9.0.53"]), router("r", {"switch": "leased"})))
    assert eventually(lambda: "10.9.0.53" in says(lab, "asker", "cat", "/etc/resolv.conf"))
    assert "10.9.0.9/24" in says(lab, "asker", "ip", "address")
    assert "default via 10.9.0.1" in says(lab, "asker", "ip", "route")
    assert "10.9.0.53" not in says(lab, "red-1", "cat", "/etc/resolv.conf")


def test_a_child_sends_and_receives_on_its_parents_interface(lab):
    children = [
        logical("LogicalPort", f"child-{vlan}", switch="blue", parent="holder", vlan=vlan)
        for vlan in (7, 4094)
    ]
    lab.apply(together(port("holder", "red", ip="10.0.0.50"), *children))
    with lab.capture("holder") as trunk:
        assert lab.probe("child-7", "blue-2", port=80, timeout=10).name == "blue-2"
        for text in (b"GET /", b"blue-2 answers"):
            assert first(trunk, text)[12:16] == bytes.fromhex("8100 0007")
    assert lab.pings("child-7", "child-4094", size=1414, timeout=10)
    assert lab.pings("blue-1", "child-4094", ipv6=True, timeout=10)

    lab.apply(
        port("holder", "red", ip="10.0.0.50", mac="learn")
    )  # which makes it anew, and its children with it
    assert lab.pings("child-7", "blue-2", timeout=10)


def test_a_gateways_node_is_wired_to_the_external_hosts(lab):
    floating = {"type": "floating", "externalIP": "198.18.0.50", "logicalIP": "10.7.0.7"}
    lab.apply(
        together(
            logical("ExternalHost", "far", ip="198.18.0.9"),
            switch("public", "198.18.0.0/24", external=True),
            switch("inner", "10.7.0.0/24"),
            port("server", "inner", ip="10.7.0.7"),
            router("gw", {"switch": "inner"}, {"switch": "public"}, node="node-2", nat=[floating]),
        )
    )
    assert says(lab, "far", "curl", "-sm10", "198.18.0.50") == "server answers 198.18.0.9"
    assert lab.probe("server", "far", port=80, timeout=10).caller == "198.18.0.50"
    assert "ext-" in says(lab, "node-2", "ovs-vsctl", "list-ports", "br-int")
    lab.api.delete("/v1/logicalrouters/gw")
    assert "ext-" not in says(lab, "node-2", "sh", "-c", "ovs-vsctl list-ports br-int; ip link")


def test_a_hosts_command_runs_in_place_of_its_servers(lab, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    command = f"exec {sys.executable} -m http.server --directory {tmp_path} 80"
    lab.apply(annotated(port("own", "red"), "command", command))
    address = lab.address("own")
    assert eventually(lambda: lab.run("red-2", "curl", "-sm10", address).stdout) == "mine"


def test_a_server_is_entered_and_probed_by_its_name_or_id(lab):
    nova, flavor = (
        Nova(lab.api),
        {"vcpus": 1, "ram": 64, "extraSpecs": {"hw:cpu_policy": "dedicated"}},
    )
    lab.apply(logical("Flavor", "pinned", **flavor))
    server = nova.boot("guest", network="red", flavor="pinned")
    nova.wait(server)
    listed = [one for one in lab.inventory().endpoints if one.name == "guest"]
    assert [(one.kind, one.ip) for one in listed] == [("server", nova.address(server))]
    assert says(lab, server, "sh", "-c", "hostname; nproc") == "guest\n1"
    assert lab.probe("red-1", "guest", port=22, ipv6=True, timeout=10).name == "guest"
    assert lab.connects("guest", "red-2", port=80, timeout=10)
    nova.remove(server)
    with pytest.raises(NotFoundError):
        lab.run("guest", "true")


BURST = """
from socket import *
wire = socket(AF_PACKET, SOCK_RAW)
wire.bind(("eth0", 0))
mac, router = wire.getsockname()[4], bytes.fromhex("020000000001")
reply = router + mac + bytes.fromhex("0806 0001 0800 0604 0002") + mac
to = router + inet_aton("10.8.0.1")
for frame in [reply + bytes([10, 8, 4 + n // 250, 1 + n % 250]) + to for n in range(1000)]:
    wire.send(frame)
"""


def test_a_burst_of_a_thousand_frames_reaches_the_controller_whole(lab):
    lab.apply(
        together(
            switch("wide", "10.8.0.0/20"),
            router("wide", {"switch": "wide", "mac": "02:00:00:00:00:01"}),
            port("loud", "wide", allowedAddresses=["10.8.4.0/22"]),
        )
    )
    says(lab, "loud", sys.executable, "-c", BURST)

    def learned():
        bindings = lab.api.get("/v1/mac-bindings", source="learned")["items"]
        return sum(binding["ip"].startswith("10.8.") for binding in bindings)

    eventually(lambda: learned() == 1000)


def test_with_every_flow_deleted_a_host_reaches_nothing(lab):
    probes = [Probe("red-1", "red-2", ipv6=ipv6) for ipv6 in (False, True)]
    probes += [Probe("child-7", "child-4094"), Probe("red-1", "holder")]
    assert [answer.outcome for answer in lab.probe_all(probes, timeout=10)] == ["answered"] * 4

    def received_by_node():
        counters = says(lab, "node-1", "cat", "/proc/net/snmp", "/proc/net/snmp6").splitlines()
        ip = dict(zip(*map(str.split, counters[:2]), strict=True))
        return ip["InDelivers"], ip["ForwDatagrams"], [c for c in counters if "Ip6InDelivers" in c]

    lab.controller.kill()
    says(lab, "node-1", "sh", "-c", "ovs-ofctl del-flows br-int; ovs-appctl revalidator/purge")
    before = received_by_node()
    for host in ("red-1", "child-7"):
        probes.append(Probe(host, "node-1"))
        says(lab, host, "ip", "route", "replace", "default", "dev", "eth0")
        assert lab.run(host, "ping", "-Lc1", "-W0.1", "224.0.0.1").returncode == 1
    assert not any(answer.answered for answer in lab.probe_all(probes))
    assert received_by_node() == before
