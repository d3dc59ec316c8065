"""Any Mininet Topo joins a lab's nodes, by itself or by a user's app."""

import os
import re
import sys
from pathlib import Path

import pytest
from mininet.topo import SingleSwitchTopo, Topo

from ryu_apps.errors import InvalidError
from ryu_apps.home import search_path
from ryu_apps.lab import machine, topologies
from ryu_apps.lab.launch import NewLab
from ryu_apps.lab.prompt import LabNet
from ryu_apps.processes import finish
from tests.support.lab import ROOT, TOPOLOGIES
from tests.support.waiting import eventually

CUSTOM = """
from mininet.topo import Topo

class Ring(Topo):
    def build(self, size=3):
        switches = [self.addSwitch(f"s{n}") for n in range(1, size + 1)]
        for n, switch in enumerate(switches):
            self.addLink(self.addHost(f"h{n + 1}"), switch)
            self.addLink(switch, switches[n - 1], bw=100, use_htb=True)

topos = {"ring": Ring}
"""
OUTSIDE = "{apiVersion: ryushift.io/v1, kind: ExternalHost, metadata: {name: far}}"


@pytest.fixture
def ring(tmp_path):
    (tmp_path / "ring.py").write_text(CUSTOM)
    return tmp_path / "ring.py"


def named(lab, kind):
    return sorted(one.name for one in lab.inventory().endpoints if one.kind == kind)


def flows(lab, switch):
    return lab.run(switch, "ovs-ofctl", "-OOpenFlow13", "dump-flows", switch, check=True).stdout


def joined(lab):
    return eventually(lambda: lab.pings("red/web", "red/db"), timeout=40)


def test_a_topo_alone_makes_nodes_of_its_hosts(lab_machine):
    with NewLab(SingleSwitchTopo(2)) as lab:
        assert (named(lab, "node"), named(lab, "switch")) == (["h1", "h2"], ["s1"])
        assert LabNet(lab).pingAll("10") == 0
        lab.apply(OUTSIDE)
        assert lab.pings("h2", "far", timeout=10)
        lab.set_link("h2", "s1", up=False)
        assert not lab.pings("h1", "h2")


def test_a_loop_works_by_itself_and_survives_the_loss_of_any_link(lab_machine, ring):
    with NewLab(TOPOLOGIES / "subnet.yaml", underlay=ring) as lab:
        assert named(lab, "node") == ["h3", "node-1", "node-2"]
        assert lab.address("h1") == lab.address("node-1")
        assert lab.pings("red/web", "red/db", timeout=10)
        assert "rate 100Mbit" in lab.run("s1", "tc", "qdisc").stdout
        for one, other in (("s1", "s2"), ("s2", "s3")):
            lab.set_link(one, other, up=False)
            assert joined(lab)
            lab.set_link(one, other, up=True)
        lab.stop_switch("s1")
        assert not lab.pings("red/web", "red/db")
        lab.start_switch("s1")
        assert joined(lab)


@pytest.mark.parametrize(
    ("app", "bare"), [("simple_switch_13", False), ("simple_monitor_13", True)]
)
def test_ryus_own_apps_carry_our_vxlan_through_restarts(lab_machine, app, bare):
    apps = [f"ryu.app.{app}"]
    with NewLab(
        TOPOLOGIES / "multitenant.yaml", underlay="linear,3", apps=apps, bare_switches=bare
    ) as lab:

        def carried_by_app():
            assert joined(lab)
            assert eventually(lambda: "NORMAL" not in flows(lab, "s2"))
            learned = r"n_packets=[1-9].*priority=1,in_port"
            assert eventually(lambda: joined(lab) and re.search(learned, flows(lab, "s2")))

        carried_by_app()
        assert not lab.pings("red/web", "blue/db")
        lab.stop_switch("s2")
        assert not lab.pings("red/web", "red/db")
        lab.start_switch("s2")
        carried_by_app()
        before = len(lab.controller_log())
        lab.restart_controller()
        lab.run("s2", "ovs-ofctl", "-OOpenFlow13", "del-flows", "s2", "in_port=1", check=True)
        carried_by_app()
        assert re.search(r"packet in 0*2 ", lab.controller_log()[before:])
        if app == "simple_monitor_13":
            row = r"0000000000000002 +\d+ 02:00:\S+ +\d+ +[1-9]"
            assert eventually(lambda: re.search(row, lab.controller_log()[before:]), timeout=40)


def test_switches_go_on_learning_beside_an_app_that_leaves_them_alone(lab_machine):
    apps = [ROOT / "mininet/exercises/1-count/solution.py"]
    with NewLab(TOPOLOGIES / "multitenant.yaml", underlay="single,3", apps=apps) as lab:
        assert "NORMAL" in flows(lab, "s1")
        assert joined(lab)
        lab.stop_switch("s1")
        lab.start_switch("s1")
        assert joined(lab)


def lay_out(underlay, notices=None):
    return topologies.lay_out(underlay, {}, [] if notices is None else notices, bare=False)


@pytest.mark.parametrize(
    ("words", "hosts"), [("", 3), (",ring", 3), (",ring,5", 5), (",4", 4), (",size=6", 6)]
)
def test_a_custom_file_takes_arguments(ring, words, hosts):
    assert len(lay_out(f"{ring}{words}").hosts) == hosts


@pytest.mark.parametrize(
    ("underlay", "reason"),
    [
        ("tre,2,2", 'no topology "tre"'),
        ("tree,9,9", "at most 200 hosts"),
        ("tree,2,2,2,2", "TypeError"),
        ("torus,2,2", "3x3 or greater"),
        ("single,0", "has no hosts"),
        ("absent.py", "absent.py is not a file"),
        (42, "a Mininet Topo or its name"),
    ],
)
def test_a_wrong_underlay_is_refused(underlay, reason):
    with pytest.raises(InvalidError, match=reason):
        lay_out(underlay)


def test_an_error_in_a_custom_file_has_its_line(ring):
    with pytest.raises(InvalidError, match=r"ring.py, line 6: TypeError"):
        lay_out(f"{ring},ring,many")


def test_more_nodes_than_hosts_are_refused():
    with pytest.raises(InvalidError, match="3 nodes, and the underlay only 2 hosts"):
        NewLab(TOPOLOGIES / "multitenant.yaml", underlay="single,2")


def test_what_a_node_cannot_have_is_told():
    topo, notices = Topo(), []
    core, edge = topo.addSwitch("c1"), topo.addSwitch("e1")
    for host, other in (("Left_1", core), ("Left_1", edge), ("a", "b")):
        topo.addLink(topo.addHost(host), other if other in (core, edge) else topo.addHost(other))
    layout = lay_out(topo, notices)
    assert {one.host: one.port.switch for one in layout.hosts} == {
        "left-1": "c1",
        "a": "s1",
        "b": "s1",
    }
    assert len(set(layout.switches.values())) == 3
    assert sorted(notice.split(":")[0] for notice in notices) == [
        "Left_1's link to e1 is left out",
        "the link from a to b runs through a switch, s1",
        "the underlay falls into 3 parts, which no link joins",
    ]


def test_mn_takes_a_topology_and_shaped_links(lab_machine):
    mn = [Path(sys.executable).with_name("mn"), "--custom", ROOT / "mininet/custom.py"]
    options = ["--topo", "single,2", "--link", "tc,bw=7"]
    done = finish(
        machine.private("sh", "-c", 'ip link set lo up && "$@"', "sh", *map(str, mn), *options),
        input="pingall 10\nh1 tc qdisc\n",
        env={**os.environ, "PATH": search_path()},
        capture_output=True,
        text=True,
    )
    assert "0% dropped (2/2 received)" in done.stderr + done.stdout
    assert "rate 7Mbit" in done.stderr + done.stdout
