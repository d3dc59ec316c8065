"""The tables that each kind of traffic visits, by OVS's own tracer on live nodes."""

import re

import pytest
from ryu.lib.packet import vxlan

from tests.support.manifests import net_namespace, pod, resource, text
from tests.support.tap import Host, Tap

API = "network.openshift.io/v1"
A, B = "192.168.7.1", "192.168.7.2"
CLIENT, LOCAL, REMOTE, GATEWAY = "10.130.9.153", "10.130.9.176", "10.130.13.236", "10.130.8.1"
FROM_POD = f"in_port=client,dl_src=0a:58:0a:82:09:99,tcp,nw_ttl=64,nw_src={CLIENT}"
FROM_NODE = "in_port=tun0,tcp,nw_ttl=64"
FROM_TUNNEL = f"in_port=vxlan0,tun_src={A},tun_dst={B},tcp,nw_ttl=64,nw_dst={REMOTE}"
ARP = f"in_port=client,dl_src=0a:58:0a:82:09:99,arp,arp_sha=0a:58:0a:82:09:99,arp_spa={CLIENT}"


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(
        text(
            resource(API, "HostSubnet", "a", host="a", hostIP=A, subnet="10.130.8.0/23"),
            resource(API, "HostSubnet", "b", host="b", hostIP=B, subnet="10.130.12.0/23"),
            net_namespace("red", netid=0xABCDE),
            pod("red/client", "a", ip=CLIENT, port="client"),
            pod("red/local", "a", ip=LOCAL, port="local"),
            pod("red/remote", "b", ip=REMOTE, port="remote"),
        )
    )


@pytest.mark.parametrize(
    ("node", "packet", "tables", "port"),
    [
        ("a", f"{FROM_POD},nw_dst={LOCAL}", "0 20 21 30 70 80", "local"),
        ("a", f"{FROM_POD},nw_dst={REMOTE}", "0 20 21 30 50", "vxlan0"),
        ("b", f"{FROM_TUNNEL},tun_id=0xabcde,nw_src={CLIENT}", "0 10 30 70 80", "remote"),
        ("a", f"{FROM_NODE},nw_src={GATEWAY},nw_dst={LOCAL}", "0 30 70 80", "local"),
        ("a", f"{FROM_NODE},nw_src={GATEWAY},nw_dst={REMOTE}", "0 30 50", "vxlan0"),
        ("b", f"{FROM_TUNNEL},tun_id=0,nw_src={GATEWAY}", "0 10 30 70 80", "remote"),
        ("a", f"{FROM_POD},nw_dst=172.30.0.44", "0 20 21 30 60", "tun0"),
        ("a", f"{FROM_NODE},nw_src={CLIENT},nw_dst={LOCAL}", "0 25 30 70 80", "local"),
        ("a", f"{ARP},arp_tpa={LOCAL}", "0 20 21 30 40", "local"),
    ],
)
def test_path(lab, node, packet, tables, port):
    trace = lab.run(node, "ovs-appctl", "ofproto/trace", "br0", packet).stdout
    on_br0 = trace.partition('bridge("br-phy")')[0]
    visited = re.findall(r"^ *(\d+)\. ", on_br0, re.MULTILINE)
    assert [table for table in visited if table not in ("66", "67", "81")] == tables.split()
    number = lab.run(node, "ovs-vsctl", "get", "Interface", port, "ofport").stdout.strip()
    assert re.findall(r"output(?::| port is )(\d+)", on_br0) == [number]


def test_the_vnid_is_in_the_vxlan_header(lab):
    with Tap(lab, "b") as underlay, Tap(lab, "red/client") as client:
        client.send(Host.of(lab, "red/client").datagram(Host.of(lab, "red/remote"), b"tunnelled"))
        [frame] = underlay.awaits(b"tunnelled")
    assert frame[36:38] == (4789).to_bytes(2, "big")
    assert vxlan.vxlan.parser(frame[42:])[0].vni == 0xABCDE
