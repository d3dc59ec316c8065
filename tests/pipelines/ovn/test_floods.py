"""Floods to 2,000 ports of one node: real frames, on OVS's dummy datapath, under ryu-manager."""

import re
import subprocess

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.controller import Controller
from tests.support.logical import acl, group, port, router, switch
from tests.support.manifests import text
from tests.support.tap import BROADCAST, Host
from tests.support.waiting import eventually

PLAIN, CHILDREN, REJECTING = 400, 1600, 1000


def test_a_broadcast_reaches_every_port_that_its_acls_allow():
    plain, children = [f"p{n}" for n in range(PLAIN)], [f"c{n}" for n in range(CHILDREN)]
    network = text(
        switch("s", "10.0.0.0/16"),
        router("r", "s"),
        *(port(name, "s", port=name) for name in plain),
        *(port(name, "s", parent="p0", vlan=1 + n) for n, name in enumerate(children)),
        group("shut", "p1", *children[:REJECTING]),
        acl("shut", "shut", "to-lport", "reject", protocol="UDP", ports=[{"port": 9}]),
    )
    with Controller() as controller, Sandbox() as ovs:
        controller.api.apply(network)
        ovs.add_bridge("br-int", "other_config:dp-desc=node-1/br-int")
        ovs.add_ports("br-int", {name: 2 + number for number, name in enumerate(plain)})
        ovs.vsctl("set-controller", "br-int", controller.target)

        def is_programmed():
            found = controller.api.get("/v1/switches")["items"]
            return any(one["bridge"] == "br-int" and one["revision"] for one in found)

        def sent():
            command = ["ovs-ofctl", "--no-names", "dump-ports", "br-int"]
            stats = subprocess.check_output(command, env=ovs.environment, text=True)
            counts = dict(re.findall(r"port +(\d+):.*\n +tx pkts=(\d+)", stats))
            return [int(counts[str(2 + number)]) for number in range(PLAIN)]

        def floods(frame, *expected):
            wanted = [had + more for had, more in zip(sent(), expected, strict=True)]
            ovs.call("netdev-dummy/receive", "p2", frame.hex())
            eventually(lambda: sent() == wanted)

        eventually(is_programmed, 120)
        spec = controller.api.get("/v1/logicalports/p2")["spec"]
        sender, everyone = Host(spec["ip"], spec["mac"]), Host("10.0.255.255", BROADCAST)
        rest = [0, *[1] * (PLAIN - 3)]  # the sender gets none
        floods(sender.arp("10.0.200.1"), 1 + CHILDREN, 1, *rest)
        floods(sender.datagram(everyone, b"open", 7), 1 + CHILDREN, 1, *rest)
        floods(sender.datagram(everyone, b"shut", 9), 1 + CHILDREN - REJECTING, 0, *rest)
