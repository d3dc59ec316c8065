"""The page lists what other Ryu apps have put on a bridge."""

from playwright.sync_api import expect

from tests.support.controller import RYU_MANAGER
from tests.support.manifests import pod, text
from tests.support.ofctl_rest import Ofctl
from tests.web.browsing import visit


def test_an_apps_flow_and_group_are_shown_with_their_owner(page, start_lab):
    lab = start_lab(text(pod("red/a")), command=(*RYU_MANAGER, "ryu.app.ofctl_rest"))
    ofctl = Ofctl(lab)
    ofctl.post("groupentry/add", group_id=7, type="ALL", buckets=[])
    ofctl.add(200, 10, {}, {"type": "GROUP", "group_id": 7})
    visit(page, lab.controller, "flows?node=node-1&table=200")
    expect(page.locator(".flows h2")).to_have_text(["200 app 200"])
    for words in ("actions=group:7", "group_id=7,type=all"):
        expect(page.locator("tr", has_text=words)).to_contain_text("App ofctl_rest.RestStatsApi")
