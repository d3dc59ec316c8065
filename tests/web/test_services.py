"""The page's links for Services and EndpointSlices."""

from playwright.sync_api import expect

from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.manifests import text
from tests.support.services import balanced_at, endpoint_slice, service
from tests.web.browsing import link, visit


def test_a_slice_leads_to_its_service_and_that_to_a_trace_of_its_load_balancer(page):
    legacy = service("shop/legacy", 80, loadBalancerSourceRanges=["203.0.113.0/24"])
    listing = endpoint_slice("shop/legacy-1", "legacy", ["203.0.113.10"], 443)
    with Controller(TOPOLOGIES / "shop.yaml") as controller:
        controller.api.apply(text(balanced_at("198.18.0.1", legacy), listing), wait=False)
        visit(page, controller, "resources/EndpointSlice/shop/legacy-1")
        link(page, "Its Service").click()
        link(page, "Trace to 198.18.0.1").click()
        source = page.get_by_label("From", exact=True)
        source.fill("customer")
        source.press("Enter")
        expect(page.locator("main")).to_contain_text("not in the loadBalancerSourceRanges")
