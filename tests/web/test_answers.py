"""The page gives the right answer, finds what is there, and keeps the user's place."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.logical import logical
from tests.support.manifests import (
    namespace,
    net_namespace,
    network,
    node,
    pod,
    policy,
    resource,
    text,
)
from tests.support.services import service
from tests.web.browsing import link, visit

LONG = "kube-prometheus-stack-kube-state-metrics-with-a-long-tail"


@pytest.fixture(scope="module")
def controller():
    """Pods and logical networks, with no switches."""
    closed = {"portGroup": "clients", "direction": "to-lport", "priority": 0, "action": "drop"}
    documents = [
        *(node(name) for name in ("node-1", "node-2", "empty")),
        *(namespace(name) for name in ("red", "shut")),
        net_namespace("red", netid=11),
        *(namespace(f"t{n}") for n in range(13)),
        pod("red/web", labels={"app": "db"}, ip="10.128.0.2"),
        pod("red/web-2", labels={"app": "db-backup"}, ip="10.128.0.20"),
        pod(f"red/{LONG}"),
        *(pod(f"t{n}/p", "node-2") for n in range(13)),
        pod("shut/a", labels={"app": "api", "closed": "yes"}, ports=[80]),
        pod("shut/b", labels={"app": "api"}, ports=[80]),
        service("shut/api", 80, select={"app": "api"}),
        *(policy(f"shut/p{n}", {"closed": "yes"}) for n in range(7)),
        logical("PortGroup", "clients", ports=["client"]),
        logical("ACL", "client-closed", **closed, stateful=False),
        logical("Flavor", "Big Flavor", vcpus=1, ram=64),
        *(
            logical("LogicalSwitch", f"s{n}", subnet=f"10.{n}.0.0/24", subnet6=f"2001:db8:{n}::/64")
            for n in (1, 2)
        ),
        *(logical("LogicalPort", f"six{n}", switch=f"s{n}", node="node-1") for n in (1, 2)),
        logical("LogicalRouter", "both", ports=[{"switch": "s1"}, {"switch": "s2"}]),
    ]
    with Controller() as running:
        gateway = (TOPOLOGIES / "ovn-gateway.yaml").read_text()
        running.api.apply(f"{gateway}\n---\n{text(*documents)}", wait=False)
        yield running


def test_the_chosen_node_stays_when_another_sorts_before_it(page, controller):
    visit(page, controller, "flows")
    box = page.get_by_role("combobox", name="Node")
    box.select_option("node-2")
    expect(page.locator(".heading p")).to_contain_text("node-2 would hold")
    controller.api.apply(text(node("infra-1")), wait=False)
    expect(box).to_contain_text("infra-1")
    expect(box).to_have_value("node-2")


def test_a_blocked_cell_whose_reply_is_lost_opens_no_green_verdict(page, controller):
    visit(page, controller, "reach?from=client&to=web")
    link(page, "client to web: blocked").click()
    expect(page.locator(".verdict.dropped h2")).to_have_text("✕ No connection")
    expect(page.locator(".verdict dl")).to_contain_text("client-closed")


def test_a_service_with_a_blocked_backend_is_not_green(page, controller):
    visit(page, controller, "trace?from=red/web&to=svc/shut/api&port=80")
    expect(page.locator(".verdict.unsure h2")).to_have_text("△ Some connections fail")


@pytest.mark.parametrize(("port", "words"), [("70000", "65535"), ("http", "give a whole number")])
def test_a_wrong_port_takes_the_old_verdict_away(page, controller, port, words):
    visit(page, controller, "trace?from=red/web&to=red/web-2&port=05432")
    expect(page.locator(".end").first).to_contain_text("sends tcp 5432")
    page.get_by_label("Port").fill(port)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(words)
    expect(page.locator(".verdict")).to_have_count(0)


def test_a_trace_over_ipv6_shows_no_ipv4_address(page, controller):
    visit(page, controller, "trace?from=six1&to=six2&ipv6=true")
    expect(page.locator(".end code")).to_contain_text(["2001:db8:1::", "2001:db8:2::"])
    expect(page.locator(".path")).to_contain_text("xxreg0 2001:db8:2::2")
    expect(page.locator(".path")).to_contain_text("xxreg1 2001:db8:2::1")
    expect(page.locator(".steps td.number", has_text="2001:db8:2::2").first).to_be_visible()
    expect(page.locator(".path, .steps td.number").get_by_text("0x2001")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(re.compile(r"\d+\.\d+\.\d+\.\d+/?\d*,"))
    expect(page.locator(".path")).not_to_contain_text(re.compile(r"reg\d \d+\.\d+"))


def test_a_pods_flows_are_its_own(page, controller):
    visit(page, controller, "resources/Pod/red/web")
    link(page, "Its flows").click()
    page.locator(".flows").first.wait_for()
    assert set(page.locator(".flows .owner").all_inner_texts()) == {"Pod red/web"}


def test_nodes_are_searched_for_all_that_they_show(page, controller):
    host_ip = controller.api.get("/v1/hostsubnets/empty")["hostIP"]
    visit(page, controller, "nodes")
    for search, selector, found in (
        ("outside", ".tile b", ["outside"]),
        ("203.0.113.10", ".tile b", ["outside"]),
        ("gateway", ".routers b", ["gateway"]),
        ("empty", ".node h2", ["empty"]),
        ("203.0.113.101", ".tile b", ["web"]),
        (host_ip, ".node h2", ["empty"]),
        ("app=db", ".tile", ["web 10.128.0.2"]),
        ("db-back", ".tile b", ["web-2"]),
        ("10.128.0.2", ".tile", ["web 10.128.0.2"]),
        ("2001:DB8:2:0:0::0002", ".tile", ["six2 10.2.0.2 2001:db8:2::2 logical port"]),
        ("2001:db8:1::1", ".routers b", ["both"]),
        ("2001:db8:1::", ".tile b", ["six1"]),
    ):
        page.get_by_label("Search").fill(search)
        expect(page.locator(selector)).to_have_text(found)


def test_a_vnid_is_found_as_flows_write_it(page, controller):
    visit(page, controller, "flows?node=node-1&bridge=br0&q=0xb")
    flows = page.locator(".flows td[title]").evaluate_all("all => all.map(one => one.title)")
    assert flows
    assert all(re.search(r"0xb\b", flow) for flow in flows)
    for search in ("reg0=0xb", "load:0xb->NXM_NX_REG0[]", "tun_id=11"):
        visit(page, controller, f"vnids?q={search}")
        expect(page.locator("tbody a.group b")).to_have_text(["11"])


@pytest.mark.parametrize(
    ("search", "owners"),
    [("2001:DB8:1:0::2", {"LogicalPort six1"}), ("2001:db8:1::20", set()), ("1:db8:1::2", set())],
)
def test_flows_are_searched_for_a_whole_ipv6_address(controller, search, owners):
    found = controller.api.get("/v1/nodes/node-1/tables", bridge="br-int", search=search)["items"]
    assert {one["owner"] for one in found} == owners


def test_every_owner_and_every_namespace_can_be_read(page, controller):
    visit(page, controller, "trace?from=red/web&to=shut/a&port=80")
    page.locator(".verdict summary").click()
    controller.api.apply(text(namespace("redraw")), wait=False)
    with page.expect_response(re.compile("/v1/trace")):
        pass
    expect(page.locator(".verdict").get_by_role("link", name="NetworkPolicy")).to_have_count(7)
    with Controller() as shared:
        tenants = (net_namespace(f"t{n}", netid=40) for n in range(13))
        shared.api.apply(text(network("multitenant"), *tenants))
        visit(page, shared, "vnids")
        link(page, "and 5 more").click()
        expect(page.get_by_role("navigation", name="Namespaces").locator("a")).to_have_count(13)


def test_a_name_with_a_space_opens(page, controller):
    visit(page, controller, "resources/Flavor")
    link(page, "Big Flavor").click()
    expect(page.locator(".manifest")).to_contain_text("vcpus: 1")


def test_another_question_begins_at_the_first_page(page, controller):
    visit(page, controller, "flows?node=node-1&bridge=br-int&page=99")
    expect(page.locator(".pager")).to_contain_text("1\u2013100 of")
    visit(page, controller, "flows?node=node-1&bridge=br-int&table=ls_in_acl")
    page.get_by_label("Bridge").select_option("br0")
    expect(page.locator(".flows h2").first).to_contain_text("0 ")
    expect(page.locator(".sidebar [aria-current]")).to_contain_text("All tables")
    visit(page, controller, "reach?from=red&page=2&columns=2")
    page.get_by_label("From").fill("shut")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"#/reach\?from=shut&protocol=tcp$"))


def test_back_gives_back_the_scroll_position_and_the_focus(page, controller):
    visit(page, controller, "flows?node=node-1&bridge=br0")
    owner = link(page, "Pod red/web-2").last
    owner.focus()
    top = page.evaluate("scrollY")
    assert top > 0
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("red/web-2")
    page.go_back()
    expect(owner).to_be_focused()
    assert page.evaluate("scrollY") == top


def test_a_link_keeps_the_focus_though_its_words_and_its_place_change(page, controller):
    visit(page, controller, "resources/Node")
    kinds = page.get_by_role("navigation", name="Kinds")
    kinds.get_by_role("link", name=re.compile("^Pod ")).focus()
    deny = {"name": "none", "action": "Deny", "from": [{"namespaces": {}}]}
    subject = {"pods": {"namespaceSelector": {}, "podSelector": {"matchLabels": {"tier": "x"}}}}
    spec = {"priority": 1, "subject": subject, "ingress": [deny]}
    admin = resource("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", "guard", spec=spec)
    controller.api.apply(text(admin, pod("t0/guarded", labels={"tier": "x"})), wait=False)
    expect(kinds).to_contain_text("AdminNetworkPolicy")
    expect(kinds.get_by_role("link", name=re.compile("^Pod "))).to_be_focused()
    visit(page, controller, "trace?from=red/web&to=t0/guarded&port=80")
    link(page.locator(".verdict.dropped"), "AdminNetworkPolicy guard").click()
    expect(page.locator(".manifest")).to_contain_text("action: Deny")


def test_a_repeated_question_adds_no_history(page, controller):
    visit(page, controller, "trace?from=red/web&to=red/web-2")
    before = page.evaluate("history.length")
    page.get_by_label("Port").fill("80")
    for _ in range(3):
        page.keyboard.press("Enter")
    assert page.evaluate("history.length") == before + 1


def test_reach_suggests_explains_its_groups_and_keeps_its_headings_in_sight(page, controller):
    visit(page, controller, "reach?from=red/wab")
    expect(page.get_by_role("alert")).to_contain_text('did you mean "red/web"?')
    page.get_by_label("From").fill("shut, red/web-")
    expect(page.locator("#suggestions option")).to_have_attribute("value", "shut, red/web-2")
    page.set_viewport_size({"width": 700, "height": 600})
    visit(page, controller, "reach?from=red,shut,t1,t2,t3,t4,t5,t6,t7,(any pod)")
    expect(page.locator(".glossary")).to_contain_text("(any pod)A pod that may come later")
    page.locator(".scrolls").evaluate("pane => (pane.scrollIntoView(), pane.scrollTo(1e4, 1e4))")
    expect(page.locator(".matrix thead th").last).to_be_in_viewport()
    expect(page.locator(".matrix tbody th").last).to_be_in_viewport()


def test_a_phone_shows_whole_names_and_keeps_the_connections_state_in_sight(page, controller):
    page.set_viewport_size({"width": 375, "height": 600})
    for address in ("nodes", "reach?from=red", f"trace?from=red/{LONG}&to=red/web", "bindings"):
        visit(page, controller, address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, address
        cut = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
        assert page.locator(".name, .tile b").evaluate_all(cut) == 0, address
        page.evaluate("scrollTo(0, 1e4)")
        expect(page.locator("#connection")).to_be_in_viewport()
    assert page.locator(".scrolls").evaluate("pane => pane.scrollWidth <= pane.clientWidth")
    expect(link(page.locator("tr", has_text="LogicalPort client"), "private")).to_have_count(1)
