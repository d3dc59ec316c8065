import pytest

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.sources.admission import vnids
from tests.support.writing import State, network, of

TENANTS = [network("multitenant"), *(of("Namespace", name) for name in ("red", "blue", "green"))]


@pytest.fixture
def state():
    return State(*TENANTS)


def test_a_join_outlasts_applying_the_file_again(state):
    state.join("blue", "green", to="red")
    assert state.write(*TENANTS, of("NetNamespace", "default")) != []
    assert state.vnids() == {"default": 0, "red": 10, "blue": 10, "green": 10}


def test_isolating_gives_a_fresh_vnid_only_to_one_that_shares(state):
    state.join("blue", to="red")
    state.edit(vnids.isolate, ["red", "blue", "green"])
    assert state.vnids() == {"default": 0, "red": 11, "blue": 10, "green": 12}


def test_a_global_namespace_can_be_isolated_again(state):
    state.edit(vnids.make_global, ["red"])
    assert state.vnids()["red"] == 0
    state.edit(vnids.isolate, ["red"])
    assert state.vnids()["red"] == 10


def test_default_stays_global(state):
    with pytest.raises(InvalidError, match="always has VNID 0"):
        state.edit(vnids.isolate, ["default"])
    with pytest.raises(InvalidError, match="always has VNID 0"):
        state.join("default", to="red")


def test_an_unknown_namespace_is_named(state):
    with pytest.raises(NotFoundError, match='"bleu" does not exist; did you mean "blue"'):
        state.join("bleu", to="red")


@pytest.mark.parametrize("mode", ["subnet", "networkpolicy"])
def test_other_modes_refuse(mode):
    with pytest.raises(ConflictError, match=f"is in {mode} mode"):
        State(network(mode), *TENANTS[1:]).join("blue", to="red")


def test_a_join_tells_what_it_does_to_a_firewall(state):
    state.write(of("EgressNetworkPolicy", "red/out", spec={}))
    state.join("blue", to="red")
    assert "all outside traffic is dropped, as blue, red share a VNID" in state.notices
