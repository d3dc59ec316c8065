"""Flows and ports as a real bridge has them."""

import pytest
from playwright.sync_api import expect

from tests.support.logical import logical
from tests.support.manifests import pod, text
from tests.web.browsing import link, visit


@pytest.fixture(scope="module")
def lab(start_lab):
    switch = logical("LogicalSwitch", "ls", subnet="10.1.0.0/24", subnet6="fd00:1::/64")
    router = logical("LogicalRouter", "lr", ports=[{"switch": "ls"}])
    port = logical("LogicalPort", "vm", switch="ls", node="node-1")
    manifests = text(pod("red/web"), pod("red/web-2"), switch, router, port)
    return start_lab(manifests, env={"RYUSHIFT_REPAIR": "manual"})


def ofctl(lab, *arguments):
    return lab.run("node-1", "ovs-ofctl", "-OOpenFlow13", *arguments, check=True).stdout


@pytest.mark.parametrize(("bridge", "form"), [("br0", "--names"), ("br-int", "--no-names")])
def test_each_line_of_a_dump_finds_its_own_flow(lab, bridge, form):
    lines = [
        one for one in ofctl(lab, form, "dump-flows", bridge).splitlines() if "actions=" in one
    ]
    assert len(lines) > 50
    missed = []
    for line in lines:
        found = lab.api.get("/v1/nodes/node-1/tables", bridge=bridge, search=line)["items"]
        if [one["flow"].split(",")[0] for one in found] != [line.strip().split(",")[0]]:
            missed.append(line)
    assert missed == []


def test_a_match_is_found_however_it_is_spelt(page, lab):
    address = lab.address("red/web")
    visit(page, lab.controller, "flows?node=node-1&bridge=br0")
    page.get_by_label("Search").fill(f"table=20,ip_src={address}/32,eth_type=0x0800")
    expect(page.locator(".flows .owner")).to_have_text(["Pod red/web"])


def test_flows_made_by_hand_are_listed_and_marked(page, lab):
    visit(page, lab.controller, "flows?node=node-1&bridge=br0&table=20")
    ofctl(lab, "add-flow", "br0", "table=20,priority=999,tcp,tp_dst=4242,actions=drop")
    ofctl(lab, "del-flows", "br0", f"table=20,ip,nw_src={lab.address('red/web')}")
    ofctl(lab, "mod-flows", "br0", f"table=20,ip,nw_src={lab.address('red/web-2')},actions=drop")
    expect(page.locator("tr.stray")).to_contain_text(["tp_dst=4242"])
    expect(page.locator("tr.changed")).to_contain_text(["actions=drop"])
    expect(page.locator("tr.missing")).to_have_count(2)
    link(page, "marked in the list").click()
    expect(page.locator(".flows tbody tr")).to_have_count(4)
    lab.api.post("/v1/nodes/node-1/repair", {})
    expect(page.locator("main")).to_contain_text("No flow matches")


def test_a_pod_whose_port_is_gone_says_so(page, lab):
    visit(page, lab.controller, "nodes")
    expect(page.locator(".tile")).to_have_count(3)
    expect(page.locator(".tile .bad")).to_have_count(0)
    port = lab.api.get("/v1/pods/red/web-2")["status"]["port"]
    lab.run("node-1", "ovs-vsctl", "del-port", port, check=True)
    expect(page.locator(".tile", has_text="not plugged in").locator("b")).to_have_text(["web-2"])
