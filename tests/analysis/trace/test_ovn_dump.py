"""A real OVN node's flows, and our compile of the same topology, treat packets alike."""

import re
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from ryu_apps.analysis.sandbox.ofproto import read_walk
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.analysis.trace.packets import Packet
from ryu_apps.openflow import fields
from ryu_apps.pipelines.neighbours import BROADCAST_MAC, Opcode
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.pipelines.ovn.physical import ASSUMED_TUNNEL, assumed_port
from ryu_apps.resources.ovn.ports import LogicalPort
from tests.support.dumps import ofctl
from tests.support.lab import TOPOLOGIES
from tests.support.manifests import cluster_of

DUMP = Path(__file__).parents[4] / "shared/data/ovn-compute-node.flows"
pytestmark = pytest.mark.skipif(not DUMP.exists(), reason=f"{DUMP} is absent")

ROUTER, LS1, LS2 = 1, 2, 3
VM1, VM2, ROUTER_MAC = "52:54:00:c1:68:70", "52:54:00:c1:68:72", "52:54:00:c1:68:50"
SENDER, GATEWAY = "192.168.1.91", "192.168.1.1"
HEADERS = (
    "dl_src", "dl_dst", "nw_src", "nw_dst", "nw_ttl", "icmp_type", "tcp_src", "tcp_dst",
    "arp_op", "arp_spa", "arp_tpa", "arp_sha", "arp_tha",
)  # fmt: skip
INPORT, OUTPORT = fields.REG[14:]
THROUGH_THE_ROUTER = [("in", LS1, 2), ("out", LS1, 1), ("in", ROUTER, 1)]


def way(visits):
    """Each logical pipeline that is entered, with its datapath and its port."""
    sides = {16: ("in", INPORT), 48: ("out", OUTPORT)}
    return [
        (sides[visit.table][0], visit.before[fields.METADATA], visit.before[sides[visit.table][1]])
        for visit in visits
        if visit.table in sides
    ]


def outcomes(visits, ports):
    """Where each copy goes, with its headers."""
    found = {}
    for visit in visits:
        for port, values in visit.outputs:
            tunnelled = ports[port] == "tunnel" and (values[fields.TUN_ID], values[OUTPORT])
            found[("tunnel", *tunnelled) if tunnelled else ports[port]] = headers(values)
        if asked := re.search(r"controller\(userdata=00.00.00.(\w\w)", ",".join(visit.actions)):
            found[Opcode(int(asked[1], 16))] = headers(visit.before)
    return found


def headers(values):
    return {name: values.get(fields.FIELDS[name]) for name in HEADERS}


@pytest.fixture(scope="module")
def both():
    """Sends a frame from vm1 through each switch."""
    cluster = cluster_of(*yaml.safe_load_all((TOPOLOGIES / "ovn.yaml").read_text()))
    vm1, vm3 = (assumed_port(cluster.require(LogicalPort, name)) for name in ("vm1", "vm3"))
    our_ports = {vm1: "vm1", vm3: "vm3", ASSUMED_TUNNEL: "tunnel"}
    with Sandbox() as ovs, closing(ShadowBridges(cluster, whole=True)) as shadows:
        ovs.add_bridge("br-int")
        ofctl(ovs, "add-flows", "br-int", str(DUMP))

        def send(frame):
            theirs = read_walk(ovs.call("ofproto/trace", "br-int", f"in_port=3,{frame}")).visits
            traced = shadows.send("node-1", BR_INT, f"in_port={vm1},{frame}")
            ours = [visit for visit, _ in traced.visits]
            return (
                (way(theirs), outcomes(theirs, {3: "vm1", 4: "vm3", 7: "tunnel"})),
                (way(ours), outcomes(ours, our_ports)),
            )

        yield send


def to(address, mac=ROUTER_MAC, protocol="tcp", port=80):
    return Packet(SENDER, address, protocol, port).headers(VM1, mac)


ARP_REPLY = (
    f"arp,dl_src={VM1},dl_dst={ROUTER_MAC},arp_op=2,arp_spa={SENDER},arp_sha={VM1},"
    f"arp_tpa={GATEWAY},arp_tha={ROUTER_MAC}"
)
CASES = {
    "same switch, remote": (to("192.168.1.92", VM2), [("in", LS1, 2)], ("tunnel", LS1, 3)),
    "routed, local": (
        to("192.168.2.91"),
        [*THROUGH_THE_ROUTER, ("out", ROUTER, 2), ("in", LS2, 1), ("out", LS2, 2)],
        "vm3",
    ),
    "routed, remote": (
        to("192.168.2.92"),
        [*THROUGH_THE_ROUTER, ("out", ROUTER, 2), ("in", LS2, 1)],
        ("tunnel", LS2, 3),
    ),
    "unresolved": (to("192.168.2.99"), THROUGH_THE_ROUTER, Opcode.ARP),
    "ping to the router": (
        to(GATEWAY, protocol="icmp", port=None),
        [*THROUGH_THE_ROUTER, ("out", ROUTER, 1), ("in", LS1, 1), ("out", LS1, 2)],
        "vm1",
    ),
    "ARP reply to the router": (ARP_REPLY, THROUGH_THE_ROUTER, Opcode.PUT_ARP),
}


@pytest.mark.parametrize(("frame", "expected", "outcome"), CASES.values(), ids=CASES)
def test_the_way_the_outcome_and_the_headers_are_the_same(both, frame, expected, outcome):
    theirs, ours = both(frame)
    assert ours == theirs
    assert (ours[0], list(ours[1])) == (expected, [outcome])


def test_an_arp_request_for_the_router_is_answered_and_flooded_alike(both):
    (their_way, their_copies), (our_way, our_copies) = both(to(GATEWAY, BROADCAST_MAC, "arp"))
    # The dump lacks table 34's flows that drop a packet's copy for its own input port.
    assert their_way[-1] == ("out", LS1, 2)
    answer = [("out", ROUTER, 1), ("in", LS1, 1), ("out", LS1, 2)]
    assert our_way == their_way[:-1] == [*THROUGH_THE_ROUTER, *answer]
    assert our_copies["vm1"]["arp_op"] == 2
    assert set(our_copies) == {"vm1", ("tunnel", LS1, 0xFFFF)}
    assert our_copies == their_copies
