"""Under a datagram every 5 ms, no outage loses one that is allowed or delivers one that is not."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest

from tests.kubernetes.rig import admin_policies
from tests.kubernetes.rig.waiting import PATIENCE, settles
from tests.kubernetes.rig.workloads import from_app, on_ports, pod, policy, service

CLIENTS = ("near", "far")
ALLOWED, DENIED, SWITCHED = 80, 81, 82
"""The server's ports. The last is opened and closed, to see that changes take effect."""
ALLOWING = policy("allowing", "server", ingress=[from_app("client", ALLOWED)])
SWITCH = policy("switch", "server", ingress=[from_app("client", SWITCHED)])
NO_OPENFLOW = """
table ip cut {
    chain output { type filter hook output priority 0; tcp dport 6653 drop; }
}
"""


@pytest.fixture
def site(here):
    clients = pod("near", 1, app="client"), pod("far", 2, app="client")
    here.start(ALLOWING, service("server"), pod("server", 1), *clients)
    admits(here, ALLOWED)
    return here


def ways_in(site):
    return site.addresses()["server"], site.service_address("server")


def admits(site, *ports):
    ways = ways_in(site)
    tried = [f"{way}:{port}" for way in ways for port in (ALLOWED, DENIED, SWITCHED)]
    expected = {f"{way}:{port}" for way in ways for port in ports}
    with ThreadPoolExecutor() as pool:
        reached = partial(pool.map, lambda client: site.reached(client, *tried), CLIENTS)
        settles(lambda: list(reached()), [expected] * len(CLIENTS))


def obeys_a_change(site):
    site.apply(SWITCH)
    admits(site, ALLOWED, SWITCHED)


@contextmanager
def probed(site):
    """From both nodes, to the server's own address and to its Service's."""
    targets = [f"{way}:{port}" for way in ways_in(site) for port in (ALLOWED, DENIED)]
    with ExitStack() as sending:
        logs = [sending.enter_context(site.repeating(c, "datagrams", *targets)) for c in CLIENTS]
        yield
    sent = {line for log in logs for line in log}
    allowed = {line for line in sent if f":{ALLOWED} " in line}
    assert len(sent) == 2 * len(allowed) > 1000
    settles(lambda: sorted(allowed - site.received("server"))[:10], [], timeout=5)
    assert sorted(site.received("server") - allowed)[:10] == []


def test_the_controller_is_killed(installation, site):
    with probed(site):
        installation.kill("controller", installation.leader())
        obeys_a_change(site)


def test_the_standby_takes_over_from_a_leader_that_hangs(installation, site):
    leader = installation.leader()
    with probed(site):
        installation.signal("controller", leader, "SIGSTOP")
        try:
            obeys_a_change(site)
            assert installation.leader() is not leader
            site.start(pod("newcomer", leader.number))
        finally:
            installation.signal("controller", leader, "SIGCONT")
        site.kubectl("delete", "networkpolicy", "switch")
        admits(site, ALLOWED)
    installation.cluster.wait_for_ryushift()


def test_an_agent_is_killed_and_keeps_its_state(cluster, installation, site):
    node = cluster.nodes["node-1"]
    with probed(site):
        installation.kill("agent", node)
        site.start(pod("newcomer", 1))
        obeys_a_change(site)
    addresses = site.addresses()
    assert len(set(addresses.values())) == 4
    assert addresses["near"] in installation.holdings(node)["addresses"]
    site.kubectl("delete", "pod", "near")
    settles(lambda: addresses["near"] in installation.holdings(node)["addresses"], False)


def test_the_api_server_is_killed(cluster, site):
    with probed(site):
        cluster.kill()
        cluster.start()
        obeys_a_change(site)


def test_rules_move_while_the_controller_is_away(cluster, installation, site):
    """Before and after, the same is allowed and the same is denied, but by other policies."""
    admin_policies.define(cluster)
    with probed(site):
        installation.scale_controllers(0)
        try:
            site.kubectl("delete", "networkpolicy", "allowing")
            cluster.apply(admin_policies.admin_policy(site, "server", {DENIED: "Deny"}))
            site.apply(pod("newcomer", 2))
            admits(site, ALLOWED)
            assert "newcomer" not in site.addresses(), "it runs, and no policy is in place for it"
        finally:
            installation.scale_controllers(2)
        admits(site, ALLOWED, SWITCHED)
        site.kubectl("wait", "pod/newcomer", "--for=condition=Ready", f"--timeout={PATIENCE}s")
    cluster.kubectl("delete", admin_policies.PLURAL, site.name)


def test_a_deny_moves_to_another_node_while_the_controller_is_away(cluster, installation, site):
    """The server's node hears first that it may drop its deny, and the far client's node last."""
    first, last = cluster.nodes.values()
    with probed(site), ExitStack() as cut_off:
        installation.scale_controllers(0)
        try:
            site.apply(policy("leaving", "client", egress=[on_ports(ALLOWED, SWITCHED)]))
            site.kubectl("delete", "networkpolicy", "allowing")
            old = installation.holdings(first)["flows"]
            last.run("nft", "-f", "-", input=NO_OPENFLOW)
            cut_off.callback(last.run, "nft", "delete", "table", "cut")
        finally:
            installation.scale_controllers(2)
        settles(lambda: installation.holdings(first)["flows"] != old, True)
        targets = [f"{ways_in(site)[0]}:{port}" for port in (ALLOWED, DENIED)]
        assert targets[1] not in site.reached("far", *targets)
        cut_off.close()
        admits(site, ALLOWED, SWITCHED)


def test_open_vswitch_is_killed_and_pods_are_connected_again(cluster, installation, site):
    """Here traffic does stop for a while: this datapath is a part of `ovs-vswitchd`."""
    denied = f"{site.addresses()['server']}:{DENIED}"
    with site.repeating("near", "datagrams", denied), site.repeating("far", "datagrams", denied):
        installation.kill("switch", cluster.nodes["node-1"])
        admits(site, ALLOWED)
    assert site.received("server") == set()
    cluster.wait_for_ryushift()
