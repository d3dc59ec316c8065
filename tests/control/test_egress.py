"""When an egress node counts as lost. The clock is an argument, so nothing here waits."""

from contextlib import closing

import pytest

from ryu_apps.control.egress import FIRST_GRACE_SECONDS, GRACE_SECONDS, EgressNodes
from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.intent.egress import egress_exit
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.store.sqlite import SqliteStore
from tests.support.manifests import drafted, net_namespace
from tests.support.services import host_subnet

CIDRS = ["192.0.2.0/24"]


@pytest.fixture
def revisions(tmp_path):
    changes = drafted(
        Cluster(),
        host_subnet("node-1", "192.0.2.1", egressCIDRs=CIDRS),
        host_subnet("node-2", "192.0.2.2", egressCIDRs=CIDRS),
        host_subnet("plain", "192.0.2.3"),
        net_namespace("red", egressIPs=["192.0.2.100"]),
    )
    with closing(SqliteStore(tmp_path / "store")) as store:
        store.commit(0, changes)
        yield RevisionLog(store)


def host(revisions):
    way_out = egress_exit(revisions.cluster, revisions.cluster.require(NetNamespace, "red"))
    return way_out and way_out.node.name


def is_lost(revisions, node):
    return revisions.cluster.require(HostSubnet, node).status.lost


def test_an_address_moves_after_the_grace_and_does_not_move_back(revisions):
    connected = {"node-1", "node-2"}
    nodes = EgressNodes(revisions, connected.__contains__)
    nodes.check(0)
    connected.remove("node-1")
    nodes.check(GRACE_SECONDS - 0.1)
    assert host(revisions) == "node-1"
    nodes.check(GRACE_SECONDS)
    assert (host(revisions), is_lost(revisions, "node-1")) == ("node-2", True)
    connected.add("node-1")
    nodes.check(GRACE_SECONDS + 1)
    assert (host(revisions), is_lost(revisions, "node-1")) == ("node-2", False)


def test_a_controller_that_has_just_started_waits_longer(revisions):
    nodes, revision = EgressNodes(revisions, {"node-2"}.__contains__), revisions.revision
    nodes.check(0)
    nodes.check(FIRST_GRACE_SECONDS - 0.1)
    assert revisions.revision == revision
    nodes.check(FIRST_GRACE_SECONDS)
    assert host(revisions) == "node-2"
    assert not is_lost(revisions, "plain")


def test_a_node_that_takes_addresses_later_gets_the_usual_grace(revisions):
    nodes = EgressNodes(revisions, {"node-1", "node-2"}.__contains__)
    nodes.check(0)
    late = host_subnet("plain", "192.0.2.3", egressCIDRs=CIDRS)
    revisions.remember(drafted(revisions.cluster, late))
    nodes.check(100)
    nodes.check(100 + GRACE_SECONDS)
    assert is_lost(revisions, "plain")


def test_a_lost_node_stays_lost_across_a_restart_until_it_connects(revisions):
    connected = set()
    nodes = EgressNodes(revisions, connected.__contains__)
    nodes.check(0)
    nodes.check(FIRST_GRACE_SECONDS)
    restarted = EgressNodes(revisions, connected.__contains__)
    restarted.check(0)
    assert host(revisions) is None
    connected.add("node-2")
    restarted.check(1)
    assert host(revisions) == "node-2"
