"""The page in Chromium, on a lab that carries real packets."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import eventually
from tests.web.browsing import link, tab_to, visit

MARKUP = '<img src=x onerror="document.title=1"><b id=planted>&amp;</b>'
PODS = """
{apiVersion: network.openshift.io/v1, kind: ClusterNetwork, metadata: {name: default},
 pluginName: redhat/openshift-ovs-multitenant}
---
{apiVersion: network.openshift.io/v1, kind: NetNamespace, metadata: {name: red}, netid: 10}
---
{apiVersion: network.openshift.io/v1, kind: NetNamespace, metadata: {name: blue}, netid: 11}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: red, name: web, labels: {app: front}},
 spec: {nodeName: node-1}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: red, name: db},
 spec: {nodeName: node-2, containers: [{ports: [{containerPort: 5432}]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: blue, name: db},
 spec: {nodeName: node-2, containers: [{ports: [{containerPort: 5432}]}]}}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: node-1},
 metadata: {namespace: red, name: vm, annotations: {ryushift.io/mac: learn}}}
"""
BLOCKED = "trace?from=red/web&to=blue/db&port=5432"


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(PODS)


def new_pod(name, **metadata):
    metadata |= {"namespace": "red", "name": name}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "node-1"}}


def test_nodes_show_their_pods_under_the_tenants_name_colour_and_shape(page, lab):
    visit(page, lab.controller, "nodes")
    node = page.get_by_role("region", name="node-2")
    expect(node.locator("h3")).to_have_text(["blue VNID 11", "red VNID 10"])
    expect(node.locator(".tile")).to_have_text(
        [f"db {lab.address('blue/db')}", f"db {lab.address('red/db')}"]
    )
    expect(node.locator("footer")).to_have_text(re.compile(r"br0 · \d+ flows"))
    blue, red = node.locator(".mark").evaluate_all(
        "marks => marks.map(getComputedStyle).map(s => [s.backgroundColor, s.borderRadius])"
    )
    assert all(one != other for one, other in zip(blue, red, strict=True))


def test_a_trace_is_asked_for_by_keyboard_and_drawn_across_both_nodes(page, lab):
    visit(page, lab.controller, "nodes")
    tab_to(page, link(page, "Trace"))
    page.keyboard.press("Enter")
    for label, text in (("From", "red/web"), ("To", "red/db"), ("Port", "5432")):
        tab_to(page, page.get_by_label(label, exact=True))
        page.keyboard.type(text)
    page.keyboard.press("Enter")
    expect(page.locator(".verdict h2")).to_have_text("✓ Delivered")
    expect(page.locator(".lane > header")).to_have_text(["node-1 br0", "node-2 br0"])
    expect(page.locator(".lane").last.locator(".stop b")).to_have_text(
        ["0", "10", "30", "70", "80", "81", "66", "81"]
    )
    expect(page.locator(".dropping")).to_have_count(0)
    assert page.url.endswith("#/trace?from=red/web&to=red/db&port=5432")


def test_a_drop_is_marked_with_its_registers_its_flow_and_its_owner(page, lab):
    visit(page, lab.controller, BLOCKED)
    stop = page.locator(".stop.dropping")
    expect(stop.locator("a")).to_have_text("✕ 80 policy")
    expect(stop.locator("code")).to_have_text(["reg0 10", "reg1 11"])
    expect(page.locator(".stop").first.locator("code")).to_have_text(["reg0 0", "reg1 0"])
    expect(page.locator("tr.dropping")).to_contain_text("different tenants")

    trace = lab.api.get("/v1/trace", from_="red/web", to="blue/db", port=5432)
    step = trace["hops"][-1]["steps"][-1]
    expect(page.locator(".verdict .flow")).to_have_text(step["flow"])
    link(page.locator(".verdict"), step["owners"][0]).click()
    expect(page.locator(".manifest")).to_contain_text(f"kind: {step['owners'][0].split()[0]}")


def test_a_trace_follows_a_change_of_tenants(page, lab):
    visit(page, lab.controller, BLOCKED)
    expect(page.locator(".verdict h2")).to_have_text("✕ Dropped")
    lab.api.join("red", to="blue")
    expect(page.locator(".verdict h2")).to_have_text("✓ Delivered")
    lab.apply(PODS)
    expect(page.locator(".verdict h2")).to_have_text("✕ Dropped")


def test_a_mistyped_endpoint_gets_the_controllers_hint_and_keeps_the_form(page, lab):
    visit(page, lab.controller, "trace?from=red/wab&to=red/db")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "red/web"?')
    page.get_by_label("From").fill("red/w")
    assert page.locator("#suggestions option").evaluate_all("o => o.map(x => x.value)") == [
        "red/web"
    ]
    page.get_by_label("From").fill("red/web")
    page.get_by_label("Swap the ends").click()
    expect(page.locator(".verdict p")).to_contain_text("to red/web on node-1")
    page.go_back()
    expect(page.get_by_label("From")).to_have_value("red/wab")


def test_pods_come_and_go_live_and_the_focus_stays_where_it_was(page, lab):
    visit(page, lab.controller, "nodes")
    web = page.locator(".tile", has_text="web")
    web.focus()
    lab.apply(new_pod("arrival"))
    expect(page.get_by_role("region", name="node-1")).to_contain_text("arrival")
    expect(web).to_be_focused()
    lab.api.delete("/v1/pods/red/arrival")
    expect(page.locator("main")).not_to_contain_text("arrival")


def test_a_search_narrows_the_nodes_and_is_part_of_the_address(page, lab):
    visit(page, lab.controller, "nodes")
    page.keyboard.press("/")
    page.keyboard.type("app=front")
    expect(page.locator(".tile b")).to_have_text(["web"])
    page.reload()
    expect(page.locator(".node h2")).to_have_text(["node-1"])
    expect(page.get_by_label("Search")).to_have_value("app=front")


def test_markup_in_an_annotation_stays_text(page, lab):
    """Labels and names cannot hold markup, as in Kubernetes. Annotations can."""
    lab.apply(new_pod("marked", annotations={"note": MARKUP}))
    visit(page, lab.controller, "resources/Pod/red/marked")
    expect(page.locator(".manifest")).to_contain_text(MARKUP.replace('"', r"\""))
    expect(page.locator("main img, #planted")).to_have_count(0)
    lab.api.delete("/v1/pods/red/marked")


@pytest.mark.parametrize("address", ["trace?to=red/db&from=", "nodes?node=", "reach?from="])
def test_markup_in_an_address_stays_text(page, lab, address):
    visit(page, lab.controller, f"{address}<b/id=planted>")
    expect(page.locator("main")).to_contain_text("id=planted>")
    expect(page.locator("#planted")).to_have_count(0)


def test_the_arrows_move_in_the_matrix_and_a_cell_opens_its_trace(page, lab):
    visit(page, lab.controller, "reach?from=red/db,red/web&to=blue,red/db")
    expect(page.locator(".matrix tbody td")).to_have_text(["✕", "", "✕", "✓"])
    tab_to(page, link(page, "red/db to blue/db: blocked"))
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(link(page, "red/web to red/db: allowed")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".verdict p")).to_have_text("to red/db on node-2")
    expect(page.get_by_label("Port")).to_have_value("5432")


def test_a_flows_count_rises_with_real_packets_and_leads_to_its_owner(page, lab):
    visit(page, lab.controller, "flows?node=node-1")
    page.get_by_role("navigation", name="Tables").get_by_text("pod source").click()
    expect(page.locator(".flows h2")).to_have_text(["20 pod source"])
    page.get_by_label("Search").fill("red/web nw_src")
    row = page.locator(".flows tbody tr")
    expect(row).to_have_count(1)
    before = int(row.locator(".packets").inner_text())
    assert lab.pings("red/web", "red/db")
    eventually(lambda: int(row.locator(".packets").inner_text()) > before)
    link(row, "Pod red/web").click()
    expect(page.locator("h1")).to_have_text("red/web")


def test_a_binding_appears_once_it_is_learned(page, lab):
    visit(page, lab.controller, "bindings?source=learned")
    expect(page.locator("main")).to_contain_text("Nothing matches")
    assert lab.pings("red/vm", "red/web")
    expect(page.locator("tbody tr")).to_contain_text([lab.address("red/vm")])


def test_a_vnid_is_found_as_a_flow_prints_it_and_lists_its_pods(page, lab):
    visit(page, lab.controller, "vnids?q=0xb")
    expect(page.locator("tbody td")).to_have_text(["11", "0xb", "blue", "1"])
    link(page, "11").click()
    expect(page.locator("tbody tr")).to_contain_text([f"blue/db{lab.address('blue/db')}"])
