"""Each view passes axe's checks and opens in Firefox, and the page works over HTTPS."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ryu_apps.api.client import Client
from tests.support.certificates import certificate
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.manifests import policy, text
from tests.support.waiting import eventually
from tests.web.browsing import FOREIGN_HOST, lacking, visit
from tests.web.firefox import firefox

AXE = Path(sys.prefix, "axe/node_modules/axe-core/axe.min.js")
VIEWS = {
    "nodes": "node-3",
    "trace?from=shop/frontend&to=shop/db&port=5432": "Dropped here",
    "reach?from=shop&to=shop,outside": "would open",
    "flows?table=20": "pod source",
    "explain": "2 flows",
    "explain?packet=in_port%3D1,tcp": "Dropped",
    "vnids": "In a flow",
    "vnids/10": "OpenFlow port",
    "bindings": "Datapath",
    "resources/Namespace": "Labels",
    "resources/Namespace/shop": "kind: Namespace",
}
PASTED = {
    "explain": "table=0, priority=9,ip actions=goto_table:1\ntable=1, priority=0 actions=drop",
    "reach?from=shop&to=shop,outside": text(policy("shop/all", ingress=[{}])),
}
PASTE = """(text => {
    const box = document.querySelector("textarea");
    if (box) box.value = text;
    box?.form.requestSubmit();
    return Boolean(box);
})"""


@pytest.fixture(scope="module")
def shop():
    with Controller(TOPOLOGIES / "shop.yaml") as controller:
        yield controller


def test_axe_finds_no_fault_in_any_view_light_or_dark(page, shop):
    if not AXE.exists():
        lacking("axe-core, which `./run test` installs")
    visit(page, shop, "nodes")
    page.evaluate(AXE.read_text())
    faults = []
    for address, words in VIEWS.items():
        page.goto(f"{shop.url}/#/{address}")
        if address in PASTED:
            page.locator("textarea").wait_for()
            page.evaluate(PASTE, PASTED[address])
        expect(page.locator("main[aria-busy=false]")).to_contain_text(words)
        for scheme, options in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
            page.emulate_media(color_scheme=scheme)
            options |= {"preload": False, "resultTypes": ["violations"]}
            found = page.evaluate("async options => (await axe.run(options)).violations", options)
            faults += [(address, scheme, one["id"], one["nodes"][0]["html"]) for one in found]
    assert faults == []


def test_every_view_opens_in_firefox(shop, tmp_path):
    with firefox(shutil.which("firefox-esr") or lacking("firefox-esr"), tmp_path) as browser:

        def text_of(selector):
            return browser.evaluate(f'document.querySelector("{selector}").textContent')

        for address, words in VIEWS.items():
            browser.command("Navigate", url=f"{shop.url}/#/{address}")
            if address in PASTED:
                paste = f"{PASTE}({json.dumps(PASTED[address])})"
                eventually(lambda paste=paste: browser.evaluate(paste), timeout=60)
            eventually(lambda words=words: words in text_of("main"), timeout=60)
            assert browser.evaluate('document.querySelector(".problem")?.textContent') is None
        eventually(lambda: "live" in text_of("#connection"))


def test_the_token_is_asked_for_over_https(page, tmp_path, monkeypatch):
    own, key = certificate(tmp_path)
    monkeypatch.setenv("RYUSHIFT_CACERT", own)
    tls = ["--ctl-cert", own, "--ctl-privkey", key, "--ca-certs", own]
    # REST has TLS only off loopback, and the controller does not know this spelling of 127.0.0.1.
    controller = Controller(TOPOLOGIES / "shop.yaml", args=[*tls, "--wsapi-host=127.1"])
    controller.args.append(f"--ofp-ssl-listen-port={controller.openflow_port}")
    controller.api = Client(controller.url.replace("http", "https"))
    with controller:
        page.goto(f"https://{FOREIGN_HOST}:{controller.api_port}/#/reach?from=shop&to=shop")
        token = page.get_by_label("Token", exact=True)
        token.fill("wrong")
        token.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
        token.fill(controller.api.token)
        token.press("Enter")
        page.get_by_label("Manifests").fill(text(policy("shop/all", ingress=[{}])))
        page.get_by_role("button", name="Try").click()
        expect(page.locator(".change")).to_contain_text("would open")
        expect(page.locator("#connection")).to_contain_text("live")
