"""The page in Chromium, on controllers that have no switches."""

from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from benchmarks import clusters
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.web.browsing import FOREIGN_HOST, link, visit

MOST_ELEMENTS = 5000


@pytest.fixture(scope="module")
def shop():
    with Controller(TOPOLOGIES / "shop.yaml") as controller:
        yield controller


def test_another_machine_is_asked_for_the_token_which_enters_no_url(page, shop):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"http://{FOREIGN_HOST}:{shop.api_port}/")
    token = page.get_by_label("Token", exact=True)
    token.fill("wröng ✕")
    expect(page.get_by_role("alert")).to_have_count(0)
    token.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    expect(page.locator(".node")).to_have_count(0)
    token.fill(shop.api.token)
    token.press("Enter")
    expect(page.locator(".node")).to_have_count(3)
    page.reload()
    expect(page.locator(".node")).to_have_count(3)
    assert all(url.startswith(f"http://{FOREIGN_HOST}:") for url in urls)
    assert shop.api.token not in "".join([*urls, page.url, page.content()])


def test_the_page_says_when_the_controller_is_gone_and_carries_on_when_it_is_back(page, shop):
    visit(page, shop, "resources/Namespace")
    shop.kill()
    expect(page.locator("#connection")).to_contain_text("no controller")
    shop.start()
    shop.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "later"}})
    expect(link(page, "later")).to_be_visible()
    expect(page.locator("#connection")).to_contain_text("live")


def test_a_hidden_tab_gives_up_its_watch_and_catches_up_when_shown(page, shop):
    set_hidden = """value => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    visit(page, shop, "resources/Namespace")
    page.evaluate(set_hidden, True)
    expect(page.locator("#connection")).to_have_text("paused")
    shop.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "meanwhile"}})
    page.evaluate(set_hidden, False)
    expect(link(page, "meanwhile")).to_be_visible()


def test_every_cell_of_the_matrix_leads_to_a_trace_that_agrees_with_it(page, shop):
    visit(page, shop, "reach")
    expect(link(page, "shop/frontend to shop/api: allowed on 8000")).to_have_text("8000")
    expect(link(page, "(outside) to shop/db: blocked")).to_have_text("✕")
    cells = page.locator(".matrix td a").evaluate_all("a => a.map(x => [x.hash, x.ariaLabel])")
    assert len(cells) > 50
    # Each absent pod is traced in a switch of its own, so only those that meet the API are tried.
    absent = [cell for cell in cells if "(any pod" in cell[1] or "(dns)" in cell[1]]
    tried = [cell for cell in cells if cell not in absent]
    for address, label in tried + [cell for cell in absent if "shop/api" in cell[1]]:
        query = dict(parse_qsl(address.partition("?")[2]))
        verdict = shop.api.get("/v1/trace", **query)["verdict"]
        if "depending" not in label or "more depending" in label:
            assert (verdict == "dropped") == label.endswith("blocked"), address


def test_the_theme_follows_the_system_until_the_user_chooses(page, shop):
    light, dark = "rgb(244, 245, 248)", "rgb(14, 17, 23)"
    visit(page, shop, "nodes")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("constructor", "There is no view at this address"),
        ("flows?node=node-9", "Node node-9 does not exist"),
        ("flows?node=node-1", "This bridge is not connected"),
        ("resources/Pod/shop/gone", "There is no Pod shop/gone"),
        ("vnids/999", "no namespace has the VNID 999"),
        ("reach?port=70000", "65535"),
    ],
)
def test_what_cannot_be_shown_is_explained(page, shop, address, words):
    visit(page, shop, address)
    expect(page.locator("main")).to_contain_text(words)


def test_no_view_grows_with_a_cluster_of_ten_thousand_pods(page):
    with Controller() as large:
        large.api.apply(clusters.as_list(clusters.cluster(10_000, 100)))
        visit(page, large, "nodes")
        for address, words in {
            "nodes?page=2": "40 of 40 nodes",
            "nodes?node=node-40": "pod-9999",
            "nodes?q=pod-9999": "1 node · 1 pod",
            "trace?from=ns-0/pod-0&to=ns-99/pod-9999": "Delivered",
            "reach": "this is only ns-0, ns-1",
            "flows?node=node-40&page=2": "200 of",
            "vnids?page=3": "101 of 101",
            "bindings": "50 of 10,000",
            "resources/Pod?page=200": "ns-99/pod-9999",
        }.items():
            page.goto(f"{large.url}/#/{address}")
            expect(page.locator("main")).to_contain_text(words)
            assert page.locator("main *").count() < MOST_ELEMENTS, address

        page.goto(f"{large.url}/#/reach")
        closing = clusters.policy("ns-3", "new", {"app": "app-1"}, [clusters.peer("ns-4")], 80)
        page.get_by_role("textbox", name="Manifests").fill(clusters.as_list([closing]))
        page.get_by_role("button", name="Try", exact=True).click()
        expect(page.locator(".change [role=status]")).to_contain_text("0 would open")
        expect(page.locator(".change .pager")).to_contain_text("1\u201350 of 3,0")
