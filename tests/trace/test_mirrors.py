import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.trace import mirrors as module
from ryu_apps.trace.trace import trace
from tests.support.manifests import drafted, node, pod, policy


@pytest.fixture
def mirrors(mirrors_of):
    nodes = [f"node-{number}" for number in range(4)]
    return mirrors_of(*map(node, nodes), *(pod(f"red/on-{name}", name) for name in nodes))


def verdict(mirrors, node=1):
    return trace(mirrors, "red/on-node-0", f"red/on-node-{node}").verdict


def close_red(mirrors):
    changes = drafted(mirrors.cluster, policy("red/closed"))
    mirrors.notice(changes, mirrors.cluster.apply(changes))


def test_bridges_are_reused_once_there_are_enough(mirrors, monkeypatch):
    monkeypatch.setattr(module, "MAX_MIRRORS", 2)
    assert [verdict(mirrors, node) for node in (1, 2, 3, 1)] == ["delivered"] * 4
    close_red(mirrors)
    assert [verdict(mirrors, node) for node in (1, 2, 3)] == ["dropped"] * 3
    assert len(mirrors._sandbox.vsctl("list-br").split()) == 2


def test_a_mirror_that_fell_far_behind_is_made_anew(mirrors, monkeypatch):
    monkeypatch.setattr(module, "MAX_BACKLOG", 0)
    assert verdict(mirrors) == "delivered"
    close_red(mirrors)
    assert verdict(mirrors) == "dropped"


def test_a_change_arrives_after_the_switch_has_dropped_idle_connections(mirrors):
    assert verdict(mirrors) == "delivered"
    mirrors._sandbox.call("bridge/reconnect")
    close_red(mirrors)
    assert verdict(mirrors) == "dropped"


def test_a_sandbox_that_stops_is_reported_and_replaced(mirrors):
    assert verdict(mirrors) == "delivered"
    mirrors._sandbox.call("exit")
    with pytest.raises(UnavailableError, match="private Open vSwitch"):
        verdict(mirrors)
    assert verdict(mirrors) == "delivered"
