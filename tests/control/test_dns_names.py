"""The real controller, asking a DNS server of the test's own."""

import dns.rcode
import pytest

from ryu_apps.control.dns_names import configured_resolver
from ryu_apps.errors import InvalidError
from tests.support.controller import Controller
from tests.support.dns_server import DnsServer
from tests.support.manifests import text
from tests.support.services import external_host, firewall
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def server():
    with DnsServer() as running:
        yield running


@pytest.fixture(scope="module")
def controller(server):
    with Controller(env=server.env) as running:
        yield running


def addresses(controller, namespace):
    policy = controller.api.get(f"/v1/egressnetworkpolicies/{namespace}/default")
    return policy.get("status", {}).get("addresses", {})


def test_a_name_is_resolved_again_when_its_ttl_ends(controller, server):
    server.zone.update(
        {"moving.test": ["198.51.100.2", "198.51.100.1"], "still.test": ["192.0.2.1"]}
    )
    server.ttls["still.test"] = 600
    controller.api.apply(text(firewall("red", "Deny moving.test", "Deny still.test")))
    eventually(lambda: len(addresses(controller, "red")) == 2)
    assert addresses(controller, "red")["moving.test"] == ["198.51.100.1", "198.51.100.2"]
    server.zone["moving.test"] = ["198.51.100.3"]
    eventually(lambda: addresses(controller, "red")["moving.test"] == ["198.51.100.3"])
    assert server.asked.count("still.test") == 1


def test_a_write_that_waits_returns_with_its_names_resolved(controller, server):
    server.zone["new.test"] = ["198.51.100.8"]
    reply = controller.api.apply(text(firewall("teal", "Deny new.test", "Deny none.test")))
    assert addresses(controller, "teal") == {"new.test": ["198.51.100.8"], "none.test": []}
    assert reply["revision"] == controller.api.get("/healthz")["revision"]
    assert reply["notices"] == []


def test_a_silent_name_holds_up_no_other(controller, server):
    server.zone.update({"a-silent.test": None, "quick.test": ["198.51.100.4"]})
    controller.api.apply(text(firewall("blue", "Deny a-silent.test")), wait=False)
    eventually(lambda: "a-silent.test" in server.asked)
    controller.api.apply(
        text(firewall("blue", "Deny a-silent.test", "Deny quick.test")), wait=False
    )
    eventually(lambda: addresses(controller, "blue") == {"quick.test": ["198.51.100.4"]})
    assert "cannot resolve a-silent.test" not in controller.log


def test_an_external_hosts_name_is_asked_only_once_the_host_is_gone(controller, server):
    server.zone.update({"inside.test": ["198.51.100.5"], "other.test": ["198.51.100.6"]})
    host = external_host("inside", "203.0.113.1", dnsNames=["inside.test"])
    controller.api.apply(text(host, firewall("green", "Deny inside.test", "Deny other.test")))
    eventually(lambda: "other.test" in addresses(controller, "green"))
    assert "inside.test" not in server.asked
    controller.api.delete("/v1/externalhosts/inside")
    eventually(lambda: addresses(controller, "green").get("inside.test") == ["198.51.100.5"])


def test_addresses_outlast_a_failing_server_and_a_restart(controller, server):
    server.zone["flaky.test"] = ["198.51.100.7"]
    controller.api.apply(text(firewall("pink", "Deny flaky.test")))
    eventually(lambda: addresses(controller, "pink"))
    controller.kill()
    server.zone["flaky.test"] = dns.rcode.SERVFAIL
    controller.start()
    eventually(lambda: "cannot resolve flaky.test" in controller.log)
    assert addresses(controller, "pink") == {"flaky.test": ["198.51.100.7"]}


@pytest.mark.parametrize("setting", ["dns.test", "127.0.0.1:0", "127.0.0.1:domain"])
def test_a_bad_server_address_is_an_error(monkeypatch, setting):
    monkeypatch.setenv("RYUSHIFT_DNS", setting)
    with pytest.raises(InvalidError, match="RYUSHIFT_DNS"):
        configured_resolver()
