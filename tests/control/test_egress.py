"""When an egress node counts as lost. The clock is an argument, so nothing here waits."""

from contextlib import closing

import pytest

from ryu_apps.control.egress import FIRST_GRACE_SECONDS, GRACE_SECONDS, EgressNodes
from ryu_apps.control.ledger import Ledger
from ryu_apps.model.cluster import Cluster
from ryu_apps.model.egress import egress_exit
from ryu_apps.model.nodes import HostSubnet
from ryu_apps.model.tenants import NetNamespace
from ryu_apps.store.sqlite import SqliteStore
from tests.support.manifests import drafted, net_namespace
from tests.support.services import host_subnet

CIDRS = ["192.0.2.0/24"]


@pytest.fixture
def ledger(tmp_path):
    changes = drafted(
        Cluster(),
        host_subnet("node-1", "192.0.2.1", egressCIDRs=CIDRS),
        host_subnet("node-2", "192.0.2.2", egressCIDRs=CIDRS),
        host_subnet("plain", "192.0.2.3"),
        net_namespace("red", egressIPs=["192.0.2.100"]),
    )
    with closing(SqliteStore(tmp_path / "store")) as store:
        store.commit(0, changes)
        yield Ledger(store)


def host(ledger):
    way_out = egress_exit(ledger.cluster, ledger.cluster.require(NetNamespace, "red"))
    return way_out and way_out.node.name


def is_lost(ledger, node):
    return ledger.cluster.require(HostSubnet, node).status.lost


def test_an_address_moves_after_the_grace_and_does_not_move_back(ledger):
    connected = {"node-1", "node-2"}
    nodes = EgressNodes(ledger, connected.__contains__)
    nodes.check(0)
    connected.remove("node-1")
    nodes.check(GRACE_SECONDS - 0.1)
    assert host(ledger) == "node-1"
    nodes.check(GRACE_SECONDS)
    assert (host(ledger), is_lost(ledger, "node-1")) == ("node-2", True)
    connected.add("node-1")
    nodes.check(GRACE_SECONDS + 1)
    assert (host(ledger), is_lost(ledger, "node-1")) == ("node-2", False)


def test_a_controller_that_has_just_started_waits_longer(ledger):
    nodes, revision = EgressNodes(ledger, {"node-2"}.__contains__), ledger.revision
    nodes.check(0)
    nodes.check(FIRST_GRACE_SECONDS - 0.1)
    assert ledger.revision == revision
    nodes.check(FIRST_GRACE_SECONDS)
    assert host(ledger) == "node-2"
    assert not is_lost(ledger, "plain")


def test_a_node_that_takes_addresses_later_gets_the_usual_grace(ledger):
    nodes = EgressNodes(ledger, {"node-1", "node-2"}.__contains__)
    nodes.check(0)
    late = host_subnet("plain", "192.0.2.3", egressCIDRs=CIDRS)
    ledger.remember(drafted(ledger.cluster, late))
    nodes.check(100)
    nodes.check(100 + GRACE_SECONDS)
    assert is_lost(ledger, "plain")


def test_a_lost_node_stays_lost_across_a_restart_until_it_connects(ledger):
    connected = set()
    nodes = EgressNodes(ledger, connected.__contains__)
    nodes.check(0)
    nodes.check(FIRST_GRACE_SECONDS)
    restarted = EgressNodes(ledger, connected.__contains__)
    restarted.check(0)
    assert host(ledger) is None
    connected.add("node-2")
    restarted.check(1)
    assert host(ledger) == "node-2"
