"""The page in Chromium, on a lab with logical networks and servers."""

import pytest
from playwright.sync_api import expect

from tests.support.lab import TOPOLOGIES
from tests.web.browsing import link, visit

DUAL_STACK = """
{apiVersion: ryushift.io/v1, kind: LogicalSwitch, metadata: {name: six},
 spec: {subnet: 10.6.0.0/24, subnet6: "fd00:6::/64"}}
---
{apiVersion: ryushift.io/v1, kind: LogicalPort, metadata: {name: six-1}, spec: {switch: six}}
---
{apiVersion: ryushift.io/v1, kind: LogicalPort, metadata: {name: six-2}, spec: {switch: six}}
"""


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab([TOPOLOGIES / "ovn.yaml", TOPOLOGIES / "ovn-tenants.yaml"])


def server(name, **spec):
    spec |= {"image": "namespace", "networks": [{"switch": "ls2"}]}
    metadata = {"name": name}
    return {"apiVersion": "ryushift.io/v1", "kind": "Server", "metadata": metadata, "spec": spec}


def test_logical_ports_stand_under_their_switch(page, lab):
    visit(page, lab.controller, "nodes")
    page.get_by_role("navigation", name="Tenants").get_by_text("ls1").click()
    expect(page.locator(".tile")).to_have_text(
        ["vm1 192.168.1.91 logical port", "vm2 192.168.1.92 logical port"]
    )


def test_a_routed_trace_has_a_lane_for_each_datapath(page, lab):
    visit(page, lab.controller, "trace?from=vm1&to=vm4")
    lanes = page.locator(".lane")
    expect(lanes.locator(".owner")).to_have_text(
        ["LogicalSwitch ls1", "LogicalRouter router", "LogicalSwitch ls2", "LogicalSwitch ls2"]
    )
    expect(page.locator(".stop", has_text="lr_in_ip_routing").locator("code")).to_have_text(
        ["reg0 192.168.2.92", "reg1 192.168.2.1"]
    )
    expect(lanes.first).not_to_contain_text("check loopback")
    link(page, "Show every step").click()
    expect(lanes.first).to_contain_text("check loopback")


def test_a_drop_names_its_stage_and_its_acl(page, lab):
    visit(page, lab.controller, "trace?from=red-client&to=red-web-1&port=22")
    expect(link(page.locator(".verdict"), "ACL red-web-closed")).to_be_visible()
    expect(page.locator(".stop.dropping a")).to_have_text("✕ 52 ls_out_acl")


def test_stages_that_share_a_number_are_told_apart(page, lab):
    visit(page, lab.controller, "flows?table=22")
    expect(page.locator(".flows h2")).to_have_text(["22 lr_in_arp_resolve", "22 ls_in_acl"])
    page.get_by_role("navigation", name="Tables").get_by_text("ls_in_acl").click()
    expect(page.locator(".flows h2")).to_have_text(["22 ls_in_acl"])


def test_a_server_appears_on_its_node_and_its_description_stays_text(page, lab):
    visit(page, lab.controller, "nodes")
    lab.api.apply(server("app", node="node-2", description="<b id=planted>mine</b>"))
    tile = page.get_by_role("region", name="node-2").locator(".tile", has_text="app")
    expect(tile).to_contain_text("server · active")
    tile.click()
    expect(page.locator(".manifest")).to_contain_text("<b id=planted>mine</b>")
    expect(page.locator("#planted")).to_have_count(0)
    link(page, "Trace to here").click()
    page.get_by_label("From").fill("vm1")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("Delivered")


def test_a_server_that_fits_nowhere_is_shown_apart(page, lab):
    flavor = {"apiVersion": "ryushift.io/v1", "kind": "Flavor", "metadata": {"name": "huge"}}
    lab.api.apply(flavor | {"spec": {"vcpus": 1, "ram": 1 << 22}})
    lab.api.apply(server("giant", flavor="huge"))
    visit(page, lab.controller, "nodes")
    expect(page.locator(".aside .tile")).to_have_text(["giant error"])


def test_ipv6_can_be_traced_once_a_switch_has_it(page, lab):
    visit(page, lab.controller, "trace?from=six-1&to=six-2")
    expect(page.get_by_label("Family")).to_have_count(0)
    lab.apply(DUAL_STACK)
    page.get_by_label("Family").select_option("IPv6")
    with page.expect_response(lambda response: "ipv6=true" in response.url) as asked:
        page.get_by_role("button", name="Trace").click()
    assert asked.value.json()["verdict"] == "delivered"
    expect(page.locator(".verdict h2")).to_have_text("✓ Delivered")
