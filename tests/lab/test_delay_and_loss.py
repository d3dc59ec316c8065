"""Links delay and lose packets where the kernel has netem, as `./run kernel`'s does."""

import pytest

from ryu_apps.home import search_path
from ryu_apps.lab import machine
from ryu_apps.lab.launch import NewLab
from ryu_apps.lab.prompt import LabNet
from ryu_apps.processes import finish
from tests.support.manifests import pod, resource, text
from tests.support.user import User

PODS = text(pod("default/b", "node-1"), pod("default/c", "node-2"))


def node(name, link):
    return text(resource("v1", "Node", name, None, {"ryushift.io/link": link}))


def has_netem():
    command = machine.private("tc", "qdisc", "add", "dev", "lo", "root", "netem")
    return not finish(command, capture_output=True, env={"PATH": search_path()}).returncode


def test_links_delay_and_lose_packets(lab_machine):
    if not (has_netem() or machine.on_kernel_datapath()):
        pytest.skip("this kernel has no netem; `./run kernel` runs this test")
    with NewLab(PODS, underlay="single,2", link="tc,delay=1ms") as lab:

        def ping(*options):
            return lab.run("b", "ping", "-q", "-W1", *options, lab.address("c")).stdout

        def quickest():
            return float(ping("-c5", "-i0.2").partition("mdev = ")[2].split("/")[0])

        assert 4 <= quickest() < 50
        lab.apply(node("node-1", "bw=10,delay=50ms"))
        assert 100 <= quickest() < 150
        lab.shape_link("node-1", "s1")
        LabNet(lab)["node-1"].intf("eth0").config(loss=30)
        lab.run("b", "ping", "-c1", "-w20", lab.address("c"), check=True)
        # Five standard deviations around the 280 that are expected.
        assert 234 <= int(ping("-c400", "-i0.005").partition("transmitted, ")[2].split()[0]) <= 326
        lab.shape_link("node-1", "s1")
        assert " 0% packet loss" in ping("-c20", "-i0.01")


def test_a_kernel_without_netem_says_so_and_changes_nothing(lab_machine):
    if has_netem():
        pytest.skip("this kernel has netem")
    with User() as user:
        up = "lab", "up", "--underlay", "single", "--link"
        assert "sch_netem" in user(*up, "tc,bw=1,delay=100ms,loss=50", status=1)
        assert user.has_left_nothing()
        user(*up, "tc,bw=2")
        assert "sch_netem" in user("lab", "link", "h1", "s1", "bw=9,delay=5ms", status=1)
        assert "sch_netem" in user("apply", "-f", "-", input=node("h1", "loss=5"), status=1)
        assert "rate 2Mbit" in user("lab", "exec", "h1", "--", "tc", "qdisc", "show", "dev", "eth0")
