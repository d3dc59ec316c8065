from collections import Counter

import pytest
from msgspec.structs import replace

from ryu_apps.errors import ConflictError
from ryu_apps.resources.openshift.host_subnets import HostSubnetStatus
from ryu_apps.state.cluster import Draft
from tests.support.writing import State, network, of, pod, workload


def nodes(count):
    return [of("Node", f"n{number}") for number in range(count)]


def exported(name, cidr, address):
    status = {"addresses": [{"type": "InternalIP", "address": address}]}
    return of("Node", name, spec={"podCIDR": cidr}, status=status)


@pytest.mark.parametrize(
    ("cidr", "bits", "first"),
    [
        ("10.128.0.0/14", 9, "10.128.0.0 10.129.0.0 10.130.0.0 10.131.0.0 10.128.2.0"),
        ("10.1.0.0/16", 8, "10.1.0.0 10.1.1.0 10.1.2.0 10.1.3.0 10.1.4.0"),
        ("10.1.0.0/22", 6, "10.1.0.0 10.1.1.0 10.1.2.0 10.1.3.0 10.1.0.64"),
        ("10.1.0.0/24", 4, "10.1.0.0 10.1.0.16 10.1.0.32 10.1.0.48 10.1.0.64"),
    ],
)
def test_subnets_come_in_openshifts_order(cidr, bits, first):
    subnets = State(network(cidr=cidr, bits=bits), *nodes(5)).subnets()
    assert [subnets[f"n{n}"] for n in range(5)] == [f"{a}/{32 - bits}" for a in first.split()]


def test_ranges_fill_in_order_until_none_is_left():
    ranges = [{"CIDR": f"10.{n}.0.0/24", "hostSubnetLength": 7} for n in (2, 1)]
    state = State(network() | {"clusterNetworks": ranges}, *nodes(4))
    assert state.subnets()["n2"] == "10.1.0.0/25"
    with pytest.raises(ConflictError, match=r"n4: no subnet is left in 10\.2\.0\.0/24, 10\.1"):
        state.write(*nodes(5))


def test_declared_values_come_before_allocated_ones():
    state = State(of("HostSubnet", "a"), exported("b", "10.128.0.0/23", "192.168.0.11"))
    assert state.subnets() == {"a": "10.129.0.0/23", "b": "10.128.0.0/23"}
    assert state.one("HostSubnet", "a").host_ip == "192.168.0.12"


def test_host_addresses_keep_clear_of_the_clusters_ranges():
    state = State(network(cidr="192.168.0.0/16", bits=4), *nodes(600))
    assert state.one("HostSubnet", "n599").host_ip == "172.16.2.98"


def test_a_node_that_does_not_fit_the_cluster_network_loads_with_notices():
    state = State(of("ClusterNetwork", "default"), exported("a", "10.244.0.0/24", "10.128.0.7"))
    assert state.subnets() == {"a": "10.128.0.0/23"}
    assert "podCIDR passed over" in state.notices
    assert "InternalIP passed over" in state.notices


def test_exported_pods_tell_of_their_node():
    export = pod("red/a", "worker") | {"status": {"podIP": "10.130.8.7", "hostIP": "192.0.2.5"}}
    state = State(export)
    assert state.subnets() == {"worker": "10.130.8.0/23"}
    assert state.one("HostSubnet", "worker").host_ip == "192.0.2.5"
    assert state.pods("ip") == {"red/a": "10.130.8.7"}


@pytest.mark.parametrize(
    ("document", "both_sides"),
    [
        (of("HostSubnet", "b", subnet="10.128.0.0/23"), "b: subnet: .*used by HostSubnet a"),
        (of("HostSubnet", "b", subnet="10.128.1.0/24"), "b: .*overlaps 10.128.0.0/23 of .* a"),
        (of("HostSubnet", "b", subnet="10.1.0.0/23"), "b: .*not a /23 of 10.128.0.0/14"),
        (of("HostSubnet", "b", hostIP="192.168.0.11"), "b: hostIP: .*used by HostSubnet a"),
        (of("HostSubnet", "b", hostIP="172.30.0.9"), "b: hostIP: .*the service range"),
        (of("HostSubnet", "b", egressIPs=["192.0.2.1"]), "b: egressIPs: .*used by HostSubnet a"),
        (of("HostSubnet", "a", subnet="10.129.0.0/23"), "a: subnet: .*in use by Pod red/a"),
        (of("ExternalHost", "x", spec={"ip": "192.168.0.11"}), "x: spec.ip: .*HostSubnet a"),
        (of("ExternalHost", "x", spec={"ip": "10.129.0.5"}), "x: spec.ip: .*the pod range"),
        (of("ExternalHost", "a"), "ExternalHost a: metadata.name: already used by Node a"),
    ],
)
def test_a_clash_names_both_sides(document, both_sides):
    state = State(of("HostSubnet", "a", egressIPs=["192.0.2.1"]), pod("red/a"))
    with pytest.raises(ConflictError, match=both_sides):
        state.write(document)


def test_an_external_host_gets_an_address_and_keeps_it():
    state = State(of("ExternalHost", "x"), of("ExternalHost", "y", spec={"ip": "203.0.113.10"}))
    assert state.one("ExternalHost", "x").spec.ip == "203.0.113.11"
    assert state.write(of("ExternalHost", "y"), of("ExternalHost", "x")) == []


def test_with_no_nodes_there_are_two_and_more_as_pods_need_them():
    state = State(pod("red/a"))
    assert state.names("Node") == ["node-1", "node-2"]
    state.write(workload("Deployment", "red/web", replicas=599))
    assert Counter(state.pods("node").values()) == {"node-1": 200, "node-2": 200, "node-3": 200}


def test_a_node_that_only_a_pod_names_is_added_with_a_notice():
    state = State(of("Node", "a"), pod("red/a", "b"))
    assert state.names("HostSubnet") == ["a", "b"]
    assert "added nodes that are named but not declared: b" in state.notices


def test_host_network_pods_follow_their_nodes_address():
    state = State(of("HostSubnet", "a"), pod("red/a", hostNetwork=True))
    state.write(of("HostSubnet", "a", hostIP="192.0.2.9"))
    assert state.pods("ip") == {"red/a": "192.0.2.9"}


def test_being_lost_is_the_controllers_to_say():
    state = State(of("HostSubnet", "a", status={"lost": True}))
    host = state.one("HostSubnet", "a")
    assert not host.status.lost
    state.edit(Draft.put, replace(host, status=HostSubnetStatus(lost=True)))
    assert state.write(of("HostSubnet", "a", status={"lost": False})) == []


def test_a_node_is_deleted_whole_and_only_when_no_pod_needs_it():
    state = State(*nodes(2), pod("red/a", "n0"), workload("DaemonSet", "red/agent"))
    with pytest.raises(ConflictError, match=r"Node n0 is still in use by Pod red/a$"):
        state.delete("Node", "n0")
    state.delete("HostSubnet", "n1")
    assert state.names("Node") == ["n0"]
    assert state.names("Pod") == ["red/a", "red/agent-0"]
