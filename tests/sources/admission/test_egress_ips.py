from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import Key, every
from tests.support.manifests import cluster_of, drafted, net_namespace
from tests.support.services import host_subnet


def egress_node(number, cidr="192.0.2.0/24"):
    return host_subnet(f"node-{number}", f"192.0.2.{number}", egressCIDRs=[cidr])


def tenant(name, *last_bytes):
    return net_namespace(name, egressIPs=[f"192.0.2.{byte}" for byte in last_bytes])


def placed(cluster):
    """The last byte of each node's egress IPs, in the order of the nodes' names."""
    nodes = sorted(cluster.find(every(HostSubnet)), key=lambda node: node.name)
    return [[int(address.split(".")[3]) for address in node.egress_ips] for node in nodes]


def test_addresses_are_spread_over_the_nodes():
    tenants = [tenant(f"t{byte}", byte) for byte in range(100, 104)]
    assert placed(cluster_of(egress_node(1), egress_node(2), *tenants)) == [[100, 102], [101, 103]]


def test_an_address_goes_only_where_it_fits_and_the_choosiest_goes_first():
    nodes = egress_node(1), egress_node(2, "192.0.2.100/32")
    outside = net_namespace("far", egressIPs=["198.51.100.1"])
    cluster = cluster_of(*nodes, tenant("red", 100), tenant("blue", 101), outside)
    assert placed(cluster) == [[101], [100]]


def test_a_namespaces_addresses_are_kept_on_different_nodes():
    cluster = cluster_of(egress_node(1), tenant("red", 100), tenant("green", 101))
    cluster.apply(drafted(cluster, egress_node(2), tenant("blue", 110, 111)))
    assert placed(cluster) == [[100, 101, 111], [110]]


def test_nothing_moves_when_a_node_is_added_or_applied_again():
    cluster = cluster_of(egress_node(2), tenant("red", 100), tenant("blue", 101))
    cluster.apply(drafted(cluster, egress_node(1)))
    assert drafted(cluster, egress_node(1), egress_node(2)) == []
    assert placed(cluster) == [[], [100, 101]]


def test_an_address_that_nobody_claims_is_taken_back():
    cluster = cluster_of(egress_node(1), tenant("red", 100))
    cluster.apply(drafted(cluster, tenant("red", 101)))
    assert placed(cluster) == [[101]]


def test_an_address_placed_by_hand_is_left_there():
    by_hand = host_subnet("node-2", "192.0.2.2", egressIPs=["192.0.2.100", "192.0.2.101"])
    assert placed(cluster_of(egress_node(1), by_hand, tenant("red", 100))) == [[], [100, 101]]


def test_a_deleted_nodes_address_moves():
    cluster = cluster_of(egress_node(1), egress_node(2), tenant("red", 100))
    admit.delete(draft := Draft(cluster), Key("HostSubnet", "", "node-1"))
    cluster.apply(draft.changes())
    assert placed(cluster) == [[100]]
