"""Try a change, and Explain: questions about pasted text, which change nothing."""

import sys

import pytest
import urllib3
from playwright.sync_api import expect

from ryu_apps.api.pasted import MAX_DUMP_BYTES, MAX_MANIFEST_BYTES
from ryu_apps.errors import InvalidError
from tests.support.controller import Controller
from tests.support.manifests import node, pod, policy, resource, selector, text
from tests.web.browsing import link, visit


@pytest.fixture(scope="module")
def controller():
    shaped = resource("v1", "Node", "node-2", annotations={"ryushift.io/link": "bw=10,delay=5ms"})
    pods = [
        pod("red/web", labels={"app": "web"}, ip="10.128.0.2"),
        pod("red/db", labels={"app": "db"}, ip="10.128.0.3"),
    ]
    others = pod("blue/idle"), policy("blue/earlier")  # which the lint meets, and must pass over
    with Controller() as running:
        running.api.apply(text(node("node-1"), shaped, *pods, *others), wait=False)
        yield running


def paste(page, label, content, button):
    page.get_by_role("textbox", name=label, exact=True).fill(content)
    page.get_by_role("button", name=button, exact=True).click()


def test_a_change_shows_what_closes_and_its_findings_and_is_not_written(page, controller):
    before = controller.api.get("/v1/export")
    visit(page, controller, "reach?from=red/web&to=red/db")
    mistyped = {"from": [{"podSelector": selector(app="wbe")}]}
    paste(page, "Manifests", text(policy("red/db", {"app": "db"}, ingress=[mistyped])), "Try")
    change = page.locator(".change")
    rows = change.locator("tbody").first.locator("tr")
    expect(rows).to_have_count(3)
    for protocol in ("tcp", "udp", "sctp"):
        expect(rows.filter(has_text=protocol).locator("td")).to_have_text(
            ["close", "red/web", "red/db", f"{protocol} 1\u201365535", ""]
        )
    expect(change.locator("tr", has_text="unmatched-selector")).to_contain_text("app=wbe")
    expect(link(page, "red/web to red/db: allowed")).to_be_visible()
    paste(page, "Manifests", "kind: [<b id=planted>", "Try")
    expect(change.get_by_role("alert")).to_contain_text("pasted")
    expect(change.locator("table, #planted")).to_have_count(0)
    assert controller.api.get("/v1/export") == before


def test_a_dump_is_read_searched_and_traced(page, controller):
    flows = controller.api.get("/v1/nodes/node-1/flows")["items"]
    visit(page, controller, "explain")
    paste(page, "Dump", "hello", "Explain")
    expect(page.get_by_role("alert")).to_contain_text("the dump")
    paste(page, "Dump", "\n".join(one["flow"] for one in flows), "Explain")
    expect(page.locator(".glossary")).to_contain_text("10.128.0.3")
    page.get_by_label("Search").fill("nw_src=10.128.0.2")
    expect(page.locator(".flows .flow").first).to_contain_text("nw_src=10.128.0.2")
    page.get_by_label("From").fill("10.128.0.2")
    paste(page, "To", "10.128.0.3", "Show")
    expect(page.locator(".verdict h2")).to_have_text("✓ Delivered")
    page.locator(".stop a").first.click()
    expect(page.locator(".flows h2")).to_have_count(1)
    expect(page.locator("h1")).to_have_text("Explain")


@pytest.mark.parametrize(
    ("path", "limit"), [("try", MAX_MANIFEST_BYTES), ("explain", MAX_DUMP_BYTES)]
)
def test_a_question_is_refused_past_its_limit_or_from_another_site(controller, path, limit):
    def status(**headers):
        url = f"{controller.url}/v1/{path}"
        with urllib3.PoolManager(timeout=60) as pool:
            return pool.request("POST", url, body=b"", headers=headers).status

    assert status(**{"Content-Length": str(limit + 1)}) == 413
    assert status(Origin="http://elsewhere.test") == 403
    assert status(Host="elsewhere.test") == 403
    assert status() == 422


def test_an_answer_that_overruns_is_given_up_with_advice():
    hasty = (
        "import ryu_apps.openflow.framework as framework, sys;"
        "import ryu_apps.api.pasted as pasted; pasted.ANSWER_SECONDS = 0.001;"
        "framework.run('ryu_apps.controller', sys.argv[1:])"
    )
    with Controller(command=(sys.executable, "-c", hasty)) as running:
        for _ in range(2):  # the first gives its turn back
            with pytest.raises(InvalidError, match=r"no answer within.*fewer tables"):
                running.api.request("POST", "/v1/explain", body=b"priority=0 actions=drop")


def test_a_nodes_link_is_on_its_card(page, controller):
    visit(page, controller, "nodes")
    expect(page.get_by_role("region", name="node-2")).to_contain_text("link bw=10,delay=5ms")
