"""The page never says "live" over old data, and recovers by itself."""

import pytest
from playwright.sync_api import expect

from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.manifests import namespace, pod, text
from tests.support.team import Wire, controllers, frozen, local_etcd
from tests.web.browsing import link, visit


@pytest.fixture(scope="module")
def shop():
    with Controller(TOPOLOGIES / "shop.yaml") as controller:
        yield controller


def test_a_stopped_controller_is_stale_until_the_view_is_fresh(page, shop):
    visit(page, shop, "nodes")
    with frozen(shop.process.pid):
        expect(page.locator("#connection")).to_contain_text("stale")
    shop.api.apply(text(pod("shop/thawed")), wait=False)
    expect(page.locator(".tile", has_text="thawed")).to_be_visible(timeout=15_000)
    expect(page.locator("#connection")).to_contain_text("live")


def test_a_request_that_hangs_is_stale_and_is_made_again(page, shop):
    visit(page, shop, "nodes")
    held = []
    page.route("**/v1/switches", lambda route: route.continue_() if held else held.append(route))
    expect(page.locator("#connection")).to_have_text("stale · waiting for an answer")
    shop.api.apply(text(pod("shop/retried")), wait=False)
    expect(page.locator(".tile", has_text="retried")).to_be_visible()
    expect(page.locator("#connection")).to_contain_text("live")


def test_a_controller_without_etcd_is_stale_even_in_a_view_that_asks_nothing(page, tmp_path):
    with (
        local_etcd(tmp_path, 1) as etcd,
        Wire(etcd.addresses[0]) as wire,
        controllers([f"etcd://{wire.address}"]) as [controller],
    ):
        controller.api.apply(text(namespace("kept")))
        visit(page, controller, "resources/Namespace")
        wire.cut()
        expect(page.locator("#connection")).to_have_text("stale · the controller has lost etcd")
        expect(link(page, "kept")).to_be_visible()
        wire.mend()
        expect(page.locator("#connection")).to_contain_text("live")


def test_a_followed_cluster_shows_its_problems_and_is_stale_without_its_api_server(page, shop):
    """The replies are those that tests/kubernetes has a real API server bring about."""
    problem = {"kind": "NetworkPolicy", "namespace": "shop", "name": "db", "problem": "<b>bad"}
    followed = {"installed": False, "notices": ["NOT enforced: cilium"], "problems": [problem]}
    page.route("**/v1/kubernetes", lambda route: route.fulfill(json=followed))
    visit(page, shop, "nodes")
    expect(page.locator(".notices p")).to_contain_text(["only observes", "cilium", "db: <b>bad"])
    link(page.locator(".notices"), "shop/db").click()
    expect(page.locator(".notices p")).to_contain_text(["<b>bad", "ask kubectl"])

    lost = {"Ryushift-Stale": "kubernetes"}
    page.route("**/v1/*", lambda route: route.fulfill(json=followed, headers=lost))
    expect(page.locator("#connection")).to_have_text(
        "stale · the controller has lost the API server"
    )
    page.unroute_all()
    expect(page.locator("#connection")).to_contain_text("live")
