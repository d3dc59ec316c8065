"""No packet gets round Open vSwitch, though each node's kernel receives them too."""

import sys

import pytest

from ryu_apps.lab.handle import Probe
from tests.support.lab import TOPOLOGIES

OUTSIDE = "{apiVersion: ryushift.io/v1, kind: ExternalHost, metadata: {name: far}}"
BROADCAST = """
from socket import *
s = socket(type=SOCK_DGRAM)
s.setsockopt(SOL_SOCKET, SO_BROADCAST, 1)
s.sendto(b"x", ("255.255.255.255", 9))
"""


@pytest.fixture(scope="module")
def lab(start_lab):
    started = start_lab(TOPOLOGIES / "subnet.yaml")
    started.apply(OUTSIDE)
    return started


def test_each_node_has_a_switch_of_its_own(lab):
    def ask(*argv):
        return [lab.run(node, *argv, check=True).stdout.strip() for node in ("node-1", "node-2")]

    assert ask("ovs-vsctl", "get", "Bridge", "br0", "other_config:dp-desc") == ["node-1", "node-2"]
    assert ask("ovs-vsctl", "get-fail-mode", "br0") == ["secure", "secure"]
    assert len(set(ask("cat", "/run/openvswitch/ovs-vswitchd.pid"))) == 2


def test_with_every_flow_deleted_a_pod_reaches_nothing(lab):
    gateway = lab.run("red/web", "ip", "route", "show", "default").stdout.split()[2]
    ends = ["blue/web", "red/db", "node-1", "node-2", "far", gateway]
    probes = [Probe("red/web", end) for end in ends] + [Probe("red/web", "node-1", port=22)]
    assert all(answer.answered for answer in lab.probe_all(probes, timeout=10))
    port = lab.api.get("/v1/pods/red/web")["status"]["port"]

    def delivered_on_node():
        snmp = lab.run("node-1", "grep", "^Ip:", "/proc/net/snmp").stdout.splitlines()
        counters = dict(zip(*map(str.split, snmp), strict=True))
        return int(counters["InDelivers"]) + int(counters["ForwDatagrams"])

    lab.controller.kill()
    lab.run("node-1", "ovs-ofctl", "del-flows", "br0", check=True)
    lab.run("node-1", "ovs-appctl", "revalidator/purge", check=True)
    before = delivered_on_node()
    assert {answer.outcome for answer in lab.probe_all(probes)} == {"silent"}

    # Nor does it help to address the far end of the pod's own veth.
    mac = lab.run("node-1", "cat", f"/sys/class/net/{port}/address").stdout.strip()
    lab.run("red/web", "ip", "neigh", "replace", gateway, "lladdr", mac, "dev", "eth0", check=True)
    lab.run("red/web", sys.executable, "-c", BROADCAST, check=True)
    assert not any(answer.answered for answer in lab.probe_all(probes))
    assert delivered_on_node() == before
    assert lab.run("node-1", "ip", "-6", "address", "show", "scope", "link").stdout == ""
