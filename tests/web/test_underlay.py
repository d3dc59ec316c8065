"""The page shows a lab's underlay as it is, and nothing of it once the lab stops reporting."""

import pytest
from mininet.topolib import TreeTopo
from playwright.sync_api import expect

from ryu_apps.api.client import Client
from ryu_apps.errors import RyushiftError
from ryu_apps.lab.launch import NewLab, Remote
from tests.support.controller import Controller
from tests.support.manifests import pod, resource, text
from tests.web.browsing import visit


def test_links_are_shown_live_until_the_lab_is_gone(page):
    shaped = resource("v1", "Node", "node-1", annotations={"ryushift.io/link": "bw=10"})
    manifests = text(shaped, pod("red/web"), pod("red/db", "node-2"))
    card, underlay = page.get_by_role("region", name="node-1"), page.locator(".underlay")
    trunk = underlay.locator("tr", has_text="s1-eth1")
    with Controller() as controller:
        remote = Remote(controller.target, controller.url, controller.api.token)
        visit(page, controller, "nodes")
        expect(underlay).to_have_count(0)
        with NewLab(manifests, controller=remote, underlay=TreeTopo(2, 2)) as lab:
            expect(underlay).to_contain_text("6 links, none down")
            expect(underlay.locator(".chip")).to_have_text([f"s{n} running" for n in (1, 2, 3)])
            expect(card).to_contain_text("link to s2 · up · bw=10")

            lab.change_link("s1", "s2", "bw=1")
            lab.change_link("s1", "s2", "down")
            lab.change_link("red/web", "node-1", "down")
            lab.shape_interfaces([lab.wires_between("node-1", "s2")[0].ends[0]], "bw=5")
            lab.stop_switch("s3")
            expect(trunk.locator("td")).to_have_text(["s1 s1-eth1", "s2 s2-eth3", "down", "bw=1"])
            expect(card.locator(".tile")).to_contain_text("link down")
            expect(card).to_contain_text("bw=5 from node-1; bw=10 from s2")
            expect(underlay).to_contain_text("s3 stopped")

            lab.change_link("s1", "s2", "up")
            lab.run("node-1", "ip", "link", "set", "eth0", "down")
            expect(card).to_contain_text("link to s2 · down")
            page.get_by_label("Search").fill("s1-eth1")
            expect(underlay).to_contain_text("1 link, none down")
            page.get_by_label("Search").fill("")

        expect(underlay).to_contain_text("The lab stopped reporting")
        expect(underlay.locator("tr, .chip")).to_have_count(0)
        expect(card).not_to_contain_text("link to")
        expect(card).to_contain_text("declared link bw=10")
        with pytest.raises(RyushiftError, match="needs a token"):
            Client(controller.url).post("/v1/underlay", {"switches": [], "links": []})
