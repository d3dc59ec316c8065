import pytest

from ryu_apps.errors import ConflictError, InvalidError
from tests.support.writing import State, network, of, pod

SERVICE = of("Service", "red/s", spec={"ports": [{"port": 80}]})


def test_the_defaults_are_openshifts():
    [cluster] = [found for found in State().export() if found["kind"] == "ClusterNetwork"]
    assert cluster["clusterNetworks"] == [{"CIDR": "10.128.0.0/14", "hostSubnetLength": 9}]
    assert cluster["serviceNetwork"] == "172.30.0.0/16"
    assert cluster["pluginName"] == "redhat/openshift-ovs-networkpolicy"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (network(serviceNetwork="10.0.0.0/8"), "10.128.0.0/14 overlaps serviceNetwork 10.0.0.0/8"),
        (network(cidr="10.129.0.0/14"), 'did you mean "10.128.0.0/14"'),
        (network(cidr="127.0.0.0/14"), "overlaps the loopback range"),
        (network(cidr="fd00::/48"), "expected an IPv4 CIDR"),
        (network(bits=23), "hostSubnetLength: expected a number from 2 to 18, not 23"),
        (network(vxlanPort=6081), "Geneve"),
        (network("multi-tenant"), "pluginName: expected"),
    ],
)
def test_a_bad_network_is_refused(document, message):
    with pytest.raises(InvalidError, match=message):
        State(document)


@pytest.mark.parametrize(
    ("change", "both_sides"),
    [
        (network(cidr="10.64.0.0/14"), "HostSubnet node-1: .*10.128.0.0/23.*ClusterNetwork"),
        (network(bits=8), "HostSubnet node-1: .*not a /24"),
        (network(serviceNetwork="10.96.0.0/16"), "Service red/s: .*outside 10.96.0.0/16"),
        (network(serviceNetwork="192.168.0.0/16"), "HostSubnet node-1: hostIP: .*service range"),
        (network(vxlanPort=4790), "vxlanPort: the tunnels of HostSubnet node-1"),
    ],
)
def test_a_live_change_that_would_move_something_is_refused(change, both_sides):
    with pytest.raises(ConflictError, match=both_sides):
        State(pod("red/a"), SERVICE).write(change)


def test_a_range_can_grow_live():
    state = State(pod("red/a"), SERVICE)
    assert [change.key.kind for change in state.write(network(cidr="10.128.0.0/12"))] == [
        "ClusterNetwork"
    ]


def test_a_network_with_nodes_cannot_be_deleted():
    with pytest.raises(ConflictError, match="still in use by HostSubnet node-1"):
        State(network("multitenant"), pod("red/a")).delete("ClusterNetwork", "default")
