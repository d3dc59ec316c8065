import pytest

from ryu_apps.errors import ConflictError, InvalidError
from tests.support.writing import State, network, of, pod

MULTICAST = "netnamespace.network.openshift.io/multicast-enabled"


def tenant(name, **fields):
    return of("NetNamespace", name, **fields)


def test_vnids_start_at_10_and_go_round_those_declared():
    state = State(of("Namespace", "red"), pod("green/a"), tenant("blue", netid=11))
    assert state.vnids() == {"default": 0, "red": 10, "blue": 11, "green": 12}


def test_a_namespace_is_labelled_with_its_own_name():
    state = State(of("Namespace", "red", {"kubernetes.io/metadata.name": "blue", "team": "a"}))
    labels = state.one("Namespace", "red").metadata.labels
    assert labels == {"kubernetes.io/metadata.name": "red", "team": "a"}


def test_an_export_of_joined_tenants_loads():
    state = State(network("multitenant"), tenant("a", netid=77), tenant("b", netid=77))
    assert state.vnids() == {"default": 0, "a": 77, "b": 77}


def test_a_declared_vnid_joins_no_tenant_by_accident():
    state = State(network("multitenant"), pod("red/a"))
    with pytest.raises(ConflictError, match=r"NetNamespace blue: .*used by NetNamespace red"):
        state.write(tenant("blue", netid=10))


@pytest.mark.parametrize("netid", [0, 77])
def test_networkpolicy_mode_shares_no_vnid(netid):
    with pytest.raises(ConflictError, match="only multitenant mode shares"):
        State(tenant("a", netid=77), tenant("b", netid=netid))


def test_vnids_follow_the_mode():
    state = State(network("subnet"), tenant("blue", netid=50), pod("red/a"), pod("green/a"))
    assert set(state.vnids().values()) == {0}
    state.write(network("multitenant"))
    assert state.vnids() == {"default": 0, "blue": 10, "green": 11, "red": 12}
    state.join("blue", to="red")
    state.join("green", to="default")
    state.write(network("networkpolicy"))
    assert state.vnids() == {"default": 0, "blue": 10, "green": 11, "red": 12}
    assert "given a VNID of their own" in state.notices


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (tenant("a", netid=5), "netid: expected 0, or a number from 10 to 16777215"),
        (tenant("a", netid=1 << 24), "netid: expected 0, or"),
        (tenant("default", netid=10), "netid: expected 0"),
        (tenant("a", netname="b"), "netname"),
        (tenant("a", egressIPs=["192.0.2.1 drop"]), r"egressIPs\[0\]: expected an IPv4"),
        (of("NetNamespace", "a", None, {MULTICAST: "yes"}), 'expected "true" or "false"'),
        (of("Namespace", "a", None, {MULTICAST: "true"}), "put it on the NetNamespace"),
        (of("Namespace", "a.b"), "metadata.name"),
    ],
)
def test_a_bad_tenant_is_refused(document, message):
    with pytest.raises(InvalidError, match=message):
        State(document)


@pytest.mark.parametrize(
    ("address", "other"),
    [
        ("192.0.2.1", "NetNamespace red"),
        ("192.168.0.11", "HostSubnet node-1"),
        ("10.128.9.9", "the pod range"),
    ],
)
def test_an_egress_ip_is_nobody_elses(address, other):
    state = State(pod("red/a"), tenant("red", egressIPs=["192.0.2.1"]))
    with pytest.raises(ConflictError, match=f"NetNamespace blue: egressIPs: .*{other}"):
        state.write(tenant("blue", egressIPs=[address]))


def test_a_namespace_is_deleted_whole_and_only_when_empty():
    state = State(pod("red/a"))
    with pytest.raises(ConflictError, match="Namespace red is still in use by Pod red/a"):
        state.delete("Namespace", "red")
    state.delete("Pod", "red/a")
    state.delete("Namespace", "red")
    assert state.vnids() == {"default": 0}
    with pytest.raises(ConflictError, match="every cluster has it"):
        state.delete("Namespace", "default")
