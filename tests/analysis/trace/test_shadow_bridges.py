import pytest

from ryu_apps.analysis.sandbox import shadow_bridges as module
from ryu_apps.analysis.trace.trace import trace
from ryu_apps.errors import UnavailableError
from tests.support.manifests import drafted, node, pod, policy


@pytest.fixture
def shadows(shadows_of):
    nodes = [f"node-{number}" for number in range(4)]
    return shadows_of(*map(node, nodes), *(pod(f"red/on-{name}", name) for name in nodes))


def verdict(shadows, node=1):
    return trace(shadows, "red/on-node-0", f"red/on-node-{node}").verdict


def close_red(shadows):
    changes = drafted(shadows.cluster, policy("red/closed"))
    shadows.notice(changes, shadows.cluster.apply(changes))


def test_bridges_are_reused_once_there_are_enough(shadows, monkeypatch):
    monkeypatch.setattr(module, "MAX_SHADOWS", 2)
    assert [verdict(shadows, node) for node in (1, 2, 3, 1)] == ["delivered"] * 4
    close_red(shadows)
    assert [verdict(shadows, node) for node in (1, 2, 3)] == ["dropped"] * 3
    assert len(shadows._sandbox.vsctl("list-br").split()) == 2


def test_a_mirror_that_fell_far_behind_is_made_anew(shadows, monkeypatch):
    monkeypatch.setattr(module, "MAX_BACKLOG", 0)
    assert verdict(shadows) == "delivered"
    close_red(shadows)
    assert verdict(shadows) == "dropped"


def test_a_change_arrives_after_the_switch_has_dropped_idle_connections(shadows):
    assert verdict(shadows) == "delivered"
    shadows._sandbox.call("bridge/reconnect")
    close_red(shadows)
    assert verdict(shadows) == "dropped"


def test_a_sandbox_that_stops_is_reported_and_replaced(shadows):
    assert verdict(shadows) == "delivered"
    shadows._sandbox.call("exit")
    with pytest.raises(UnavailableError, match="private Open vSwitch"):
        verdict(shadows)
    assert verdict(shadows) == "delivered"
