"""A node's cached flows follow every change, also where two of them overlap."""

import re

import pytest

from tests.support.manifests import pod, text
from tests.support.waiting import eventually

PACKET = (
    "eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02),eth_type(0x0800),"
    "ipv4(src=10.0.0.1,dst={},proto=17,tos=0,ttl=64,frag=no),udp(src={},dst=80)"
)


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(text(pod("red/web", "node-1")), env={"RYUSHIFT_DATAPATH": "userspace"})


@pytest.mark.parametrize("restarted", [False, True])
def test_a_drop_stops_a_stream_whose_cached_flow_lies_inside_a_wider_one(lab, restarted):
    """Left to itself, userspace OVS 3.1.0 updates the wider flow twice, and lets all 20 through."""

    def run(line, *more):
        return lab.run("node-1", *line.split(), *more, check=True).stdout

    def hold(flow):
        run("ovs-ofctl add-flow trial", flow)
        for _ in range(2):
            run("ovs-appctl revalidator/wait")

    def send(address, port, bursts=1):
        for _ in range(bursts):
            run("ovs-appctl netdev-dummy/receive in", *[PACKET.format(address, port)] * 20)

    def count(direction, port):
        return int(
            re.search(rf"{direction} pkts=(\d+)", run("ovs-ofctl dump-ports trial", port))[1]
        )

    if restarted:
        lab.stop_switch("node-1")
        lab.start_switch("node-1")
    run("ovs-vsctl --if-exists del-br trial")
    run("ovs-vsctl add-br trial -- set Bridge trial datapath_type=dummy fail_mode=secure")
    for port in ("in", "out"):
        run(f"ovs-vsctl add-port trial {port} -- set Interface {port} type=dummy")

    hold("priority=30,ip,nw_dst=10.0.0.3,actions=output:out")
    hold("priority=10,udp,nw_dst=10.0.0.2,tp_src=1000,actions=output:out")
    send("10.0.0.3", 1)
    send("10.0.0.2", 1000, bursts=50)
    hold("priority=20,ip,nw_dst=10.0.0.2,actions=output:out")
    send("10.0.0.2", 2000)
    eventually(lambda: count("tx", "out") == 1040)

    hold("priority=20,ip,nw_dst=10.0.0.2,actions=drop")
    send("10.0.0.2", 1000)
    eventually(lambda: count("rx", "in") == 1060)
    assert count("tx", "out") == 1040
