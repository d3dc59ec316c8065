"""`pending` names every bridge and agent that a write has yet to reach."""

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from tests.support.absence import away, status
from tests.support.controller import Controller
from tests.support.logical import acl, group, port, switch
from tests.support.manifests import namespace, node, pod, policy, text
from tests.support.services import service
from tests.support.waiting import eventually

FRIENDS = [{"from": [{"namespaceSelector": {"matchLabels": {"team": "a"}}}]}]


def places(written):
    return [f"{one['node']}/{one['bridge']}" for one in written["pending"] if "port" not in one]


@pytest.fixture(scope="module")
def lab(start_lab):
    pods = pod("red/db", "node-2"), pod("blue/web"), policy("red/db", ingress=FRIENDS)
    ports = switch("s", "10.0.0.0/24"), port("a", "s"), port("b", "s", "node-2")
    rule = group("b", "b"), acl("b", "b", "to-lport", "drop")
    return start_lab(text(node("node-1"), node("node-2"), *pods, *ports, *rule))


def test_an_absent_bridge_is_pending_exactly_when_its_flows_change(lab):
    with away(lab, "node-2"):
        assert places(lab.api.apply(text(namespace("blue", other="label")))) == []
        assert places(lab.api.apply(text(namespace("blue", team="a")))) == ["node-2/br0"]
        assert places(lab.api.apply(text(namespace("blue", team="a")))) == ["node-2/br0"]
        assert places(lab.api.apply(text(policy("blue/deny", policyTypes=["Ingress"])))) == []
    assert places(lab.api.apply(text(namespace("blue", team="a")))) == []
    with away(lab, "node-2", "br-int"):
        assert places(lab.api.apply(text(port("c", "s")))) == ["node-2/br-int"]


def test_after_a_restart_a_bridge_that_has_not_returned_is_pending_for_every_write(lab):
    with away(lab, "node-2"):
        lab.controller.restart()
        assert "node-2/br0" in places(lab.api.apply(text(namespace("green"))))


def test_a_node_that_two_switches_claim_is_pending_and_shows_the_clash(lab):
    eventually(lambda: status(lab.api, "node-2")["revision"])
    with Sandbox() as other:
        other.add_bridge("br0", "other_config:dp-desc=node-2")
        other.vsctl("set-controller", "br0", lab.controller.target)
        assert "claims node-2/br0" in eventually(lambda: status(lab.api, "node-2")["error"])
        assert "node-2/br0" in places(lab.api.apply(text(namespace("teal"))))
    eventually(lambda: not status(lab.api, "node-2")["error"])


def test_a_service_is_pending_on_the_agents_that_have_yet_to_come():
    with Controller() as controller:
        controller.api.apply(text(node("node-1"), service("red/web", 80, select={"app": "web"})))
        assert "node-1/netfilter" not in places(controller.api.apply(text(pod("red/other"))))
        backend = pod("red/web", labels={"app": "web"})
        assert "node-1/netfilter" in places(controller.api.apply(text(backend)))
