"""Three real controllers on one real etcd, with real bridges connected to them all."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.control.egress import FIRST_GRACE_SECONDS
from ryu_apps.errors import UnconfirmedError
from ryu_apps.state.store.gateway import Gateway, under
from tests.support.dns_server import DnsServer
from tests.support.dumps import dump, ofctl, vswitchd
from tests.support.manifests import net_namespace, network, node, pod, text
from tests.support.services import firewall, host_subnet
from tests.support.team import any_of, controllers, frozen, local_etcd, masters, shared_out
from tests.support.waiting import eventually
from tests.support.writing import workload

NODES = ("node-1", "node-2", "node-3")
ALL = ("c0", "c1", "c2")


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with local_etcd(tmp_path_factory.mktemp("etcd")) as running:
        yield running


@pytest.fixture(scope="module")
def dns():
    with DnsServer() as running:
        yield running


@pytest.fixture(scope="module")
def ovs():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture(scope="module")
def team(etcd, dns, ovs):
    with controllers([etcd.url] * 3, dns.env) as running:
        running[0].api.apply(text(network("multitenant"), *map(node, NODES)))
        for name in NODES:
            ovs.add_bridge(name)
            ovs.vsctl("set-controller", name, *(one.target for one in running))
        yield running


@pytest.fixture
def apis(team):
    shared_out(team[0].api, ALL)
    return [one.api for one in team]


def replicas(count):
    return workload("Deployment", "big/app", replicas=count)


def test_each_switch_has_one_master_and_each_controller_its_share(apis):
    members = apis[1].get("/v1/controllers")["items"]
    assert [(one["name"], one["switches"]) for one in members] == [(name, 1) for name in ALL]
    assert sum(one["leads"] for one in members) == 1


def test_a_write_through_any_is_on_the_switch_and_in_every_read(apis, ovs):
    for number, writer in enumerate(apis, 7):
        port = f"web{number}"
        reply = writer.apply(text(pod(f"red/{port}", port=port)))
        assert reply["pending"] == [{"node": "node-1", "bridge": "br0", "port": port}]
        ovs.add_ports("node-1", {port: number})
        eventually(lambda n=number: f"in_port={n}," in ofctl(ovs, "dump-flows", "node-1"))
        reply = writer.apply(text(pod(f"red/{port}", port=port, mac=f"02:00:00:00:00:0{number}")))
        assert reply["pending"] == []
        assert f"02:00:00:00:00:0{number}" in ofctl(ovs, "dump-flows", "node-1", "table=20")
        vnid = writer.get("/v1/vnids", namespace="red")["items"][0]["vnid"]
        for path in ("switches", "pods", "mac-bindings", "nodes/node-1/flows", f"vnids/{vnid}"):
            assert [api.get(f"/v1/{path}") for api in apis] == [writer.get(f"/v1/{path}")] * 3
        status = writer.get("/v1/switches")["items"][0]
        assert (status["revision"], status["flows"]) == (
            reply["revision"],
            len(dump(ovs, "node-1")),
        )


def test_a_write_names_the_stalled_switches_of_other_controllers(apis, ovs):
    behind = "not yet confirmed by node-1/br0, node-2/br0, node-3/br0"
    with frozen(vswitchd(ovs)), pytest.raises(UnconfirmedError, match=behind):
        apis[0].apply(text(node("node-4")), timeout=0.3)
    apis[1].delete("/v1/nodes/node-4", wait=True)


def test_a_waited_delete_is_in_the_switches_though_every_lease_has_just_run_out(
    team, apis, ovs, etcd
):
    """Their offers went with the leases, so for a moment etcd knows of no switch at all."""
    gateway = Gateway(etcd.url)
    for turn in range(3):
        apis[0].apply(text(node("passing")))
        address = apis[0].get("/v1/hostsubnets/passing")["hostIP"]
        with ExitStack() as stopped:
            for controller in team:
                stopped.enter_context(frozen(controller.process.pid))
            eventually(lambda: not gateway.range(under(gateway.prefix + b"live/offers/")).kvs)
        assert apis[turn].delete("/v1/nodes/passing", wait=True, timeout=60)["revision"]
        assert not [flow for name in NODES for flow in dump(ovs, name) if address in flow]


def test_concurrent_writes_give_no_address_or_vnid_twice(apis):
    def write(at):
        return [
            apis[at % 3].apply(text(pod(f"race-{at}-{n}/p", "node-2")), wait=False)["revision"]
            for n in range(12)
        ]

    with ThreadPoolExecutor(6) as pool:
        revisions = [revision for some in pool.map(write, range(6)) for revision in some]
    assert len(set(revisions)) == 72
    for api in apis:
        addresses = [one["status"]["podIP"] for one in api.get("/v1/pods")["items"]]
        assert len(set(addresses)) == len(addresses) >= 72
        tenants = [one["namespaces"] for one in api.get("/v1/vnids")["items"]]
        assert sum(len(names) == 1 and names[0].startswith("race-") for names in tenants) == 72


def test_a_dns_name_is_resolved_before_a_write_returns_and_recorded_by_one(apis, dns):
    for at, api in enumerate(apis):
        dns.zone[f"n{at}.test"] = [f"198.51.100.{at + 1}"]
        api.apply(text(firewall("red", f"Deny n{at}.test")))
        assert f"198.51.100.{at + 1}" in str(api.get("/v1/nodes/node-1/flows"))
    before = apis[0].get("/healthz")["revision"]
    dns.zone["n2.test"] = ["198.51.100.9"]
    eventually(lambda: "198.51.100.9" in str(apis[0].get("/v1/egressnetworkpolicies")))
    assert apis[0].get("/healthz")["revision"] == before + 1
    apis[0].delete("/v1/egressnetworkpolicies/red/default")


def test_an_egress_node_is_lost_only_when_no_controller_has_its_switch(apis, team, ovs):
    def hosts():
        subnets = apis[0].get("/v1/hostsubnets")["items"]
        return [one["host"] for one in subnets if one.get("egressIPs")]

    leader = next(one["name"] for one in apis[0].get("/v1/controllers")["items"] if one["leads"])
    others = [one.target for name, one in zip(ALL, team, strict=True) if name != leader]
    ovs.vsctl("set-controller", "node-2", *others)
    subnets = [host_subnet(f"node-{n}", f"192.0.2.{n}", egressCIDRs=["192.0.2.0/24"]) for n in "12"]
    apis[0].apply(text(*subnets, net_namespace("red", egressIPs=["192.0.2.100"])))
    assert hosts() == ["node-1"]
    ovs.vsctl("del-controller", "node-1")
    eventually(lambda: hosts() == ["node-2"], timeout=FIRST_GRACE_SECONDS + 20)
    for name in NODES:
        ovs.vsctl("set-controller", name, *(one.target for one in team))


def test_an_agent_that_comes_back_from_another_controller_starts_afresh(apis):
    def poll(api, done):
        return api.post("/v1/agents/node-1/poll", {"agent": "a", "done": done})

    first = poll(apis[0], 0)
    second = poll(apis[1], first["number"])
    third = poll(apis[0], second["number"])
    assert [update["reset"] for update in (first, second, third)] == [True] * 3
    eventually(lambda: apis[2].get("/v1/agents")["items"][0]["connected"])
    for api, update in (apis[0], third), (apis[1], second):
        api.post(
            "/v1/agents/node-1/poll", {"agent": "a", "done": update["number"], "leaving": True}
        )
    eventually(lambda: not apis[2].get("/v1/agents")["items"][0]["connected"])


def test_a_large_apply_is_whole_and_is_not_starved_by_quick_ones(apis):
    done, seen = threading.Event(), set()

    def chatter():
        count = 0
        while not done.is_set():
            apis[1].apply(text(pod("chatter/p", labels={"n": str(count := count + 1)})), wait=False)
            seen.add(sum(one["pods"] for one in apis[2].get("/v1/vnids", namespace="big")["items"]))

    with ThreadPoolExecutor() as pool:
        chatting = pool.submit(chatter)
        try:
            eventually(lambda: seen)
            apis[0].apply(text(*(node(f"far-{n}") for n in range(40)), replicas(10_000)))
            eventually(lambda: len(seen) > 1)
        finally:
            done.set()
        chatting.result()
    assert seen == {0, 10_000}


def test_one_that_sleeps_through_compaction_and_two_snapshots_catches_up(team, etcd):
    store, awake = Gateway(etcd.url), any_of(team)

    def log_has(revision):
        return store.get(store.prefix + b"log/%016d" % revision)

    watcher = team[0].api.watch()
    slept_at = next(watcher)["revision"]
    with frozen(team[0].process.pid):
        awake.apply(text(replicas(0)), wait=False)
        while log_has(slept_at + 1):
            for count in (2000, 10):
                awake.apply(text(replicas(count)), wait=False)
        now = store.range(under(store.prefix + b"snapshot")).header.revision
        store.administer("kv/compaction", revision=now)
        eventually(lambda: "c0" not in masters(awake).values())
    assert team[0].api.get("/v1/export") == team[1].api.get("/v1/export")
    assert next(watcher)["reset"]
    watcher.close()
