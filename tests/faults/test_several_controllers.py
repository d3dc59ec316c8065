"""Three controllers on three etcd members, with real packets throughout."""

from contextlib import ExitStack, contextmanager
from itertools import count

import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.lab.launch import NewLab, Remote
from ryu_apps.state.store.gateway import Gateway
from tests.faults.cluster import ALLOWED, DENIED, MANIFESTS, NODES
from tests.support.logical import logical
from tests.support.manifests import namespace, pod, text
from tests.support.probes import probing
from tests.support.tap import Host
from tests.support.team import (
    TOKEN,
    Wire,
    any_of,
    controllers,
    frozen,
    local_etcd,
    masters,
    shared_out,
)
from tests.support.waiting import eventually

ALL = ("c0", "c1", "c2")
NUMBERS = count()


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with local_etcd(tmp_path_factory.mktemp("etcd"), 3) as running:
        yield running


@pytest.fixture(scope="module")
def wires(etcd):
    """By controller: its ways to the members."""
    with ExitStack() as laid:
        yield [[laid.enter_context(Wire(to)) for to in etcd.addresses] for _ in ALL]


@pytest.fixture(scope="module")
def team(wires):
    with controllers("etcd://" + ",".join(w.address for w in own) for own in wires) as running:
        yield running


@pytest.fixture(scope="module")
def running_lab(lab_machine, team):
    remote = Remote(",".join(one.target for one in team), any_of(team).url, TOKEN)
    with NewLab(MANIFESTS, controller=remote) as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    shared_out(running_lab.api, ALL)
    return running_lab


def learned(api):
    return {one["ip"]: one["mac"] for one in api.get("/v1/mac-bindings", source="learned")["items"]}


def flows(lab, node):
    return lab.run(node, "ovs-ofctl", "-OOpenFlow13", "--no-stats", "dump-flows", "br0").stdout


@contextmanager
def killed(controller, _):
    controller.kill()
    yield
    controller.start()


def stopped(controller, _):
    return frozen(controller.process.pid)


@contextmanager
def cut_off(_, wires):
    for wire in wires:
        wire.cut()
    yield
    for wire in wires:
        wire.mend()


def test_a_packet_held_by_one_controller_is_freed_by_an_answer_to_another(lab, team):
    holders = masters(lab.api)
    elsewhere = next(n for n in NODES if holders[f"{n}/br-int"] != holders["node-1/br-int"])
    lab.apply(text(logical("LogicalPort", "new", switch="far", node=elsewhere, mac="learn")))
    assert lab.address("new") not in learned(lab.api)
    lab.run("friend", "ping", "-c1", "-W10", lab.address("new"), check=True)
    macs = {learned(one.api).get(lab.address("new")) for one in team}
    assert macs == {Host.mac_of(lab, "new")}
    lab.api.delete("/v1/logicalports/new", wait=True)
    eventually(lambda: all(macs.isdisjoint(learned(one.api).values()) for one in team))


@pytest.mark.parametrize("fault", [killed, stopped, cut_off])
def test_the_others_take_over_and_it_returns_with_nothing_stale(lab, team, wires, fault):
    """The victim has the switch that knows red/vm's MAC, on which a probe depends."""
    victim = ALL.index(masters(lab.api)["node-2/br0"])
    others, gone = [*team[:victim], *team[victim + 1 :]], f"red/gone{next(NUMBERS)}"
    address = lab.apply(text(pod(gone, "node-2"))) and lab.address(gone)
    with probing(lab, ALLOWED, DENIED):
        eventually(lambda: lab.address("red/vm") in learned(others[0].api))
        bindings = learned(others[0].api)
        assert address in flows(lab, "node-2")
        with fault(team[victim], wires[victim]):
            any_of([team[victim], *others]).delete(f"/v1/pods/{gone}", wait=True)
            assert address not in flows(lab, "node-2")
            shared_out(others[1].api, set(ALL) - {ALL[victim]})
            assert learned(others[1].api).items() >= bindings.items()
            eventually(lambda: all(one["connected"] for one in agents(others[0])))
            before = sorted(flows(lab, "node-2").splitlines())
        shared_out(others[0].api, ALL)
        assert sorted(flows(lab, "node-2").splitlines()) == before
    eventually(lambda: learned(team[victim].api) == learned(others[0].api))
    assert team[victim].api.get("/v1/export") == others[0].api.get("/v1/export")


def agents(controller):
    return controller.api.get("/v1/agents")["items"]


def leader(etcd):
    def leads(member):
        status = Gateway(f"etcd://{etcd.addresses[member]}").administer("maintenance/status")
        return status["leader"] == status["header"]["member_id"]

    return next(filter(leads, etcd.processes))


def written(api, name):
    try:
        return api.apply(text(namespace(name)))
    except UnavailableError:
        return None


def test_traffic_outlasts_etcds_leader_and_its_quorum(lab, team, etcd):
    with probing(lab, ALLOWED, DENIED):
        etcd.kill(leader(etcd))
        eventually(lambda: written(lab.api, "without-the-leader"))
        assert all(one.api.get("/v1/namespaces/without-the-leader") for one in team)

        etcd.kill(leader(etcd))
        for controller in team:
            with pytest.raises(UnavailableError, match="quorum of etcd, so nothing was changed"):
                controller.api.apply(text(namespace("refused")))
        assert lab.api.get("/v1/namespaces/without-the-leader")

        etcd.start()
        for at, controller in enumerate(team):
            eventually(lambda api=controller.api, at=at: written(api, f"back-{at}"))
        names = {one["metadata"]["name"] for one in team[0].api.get("/v1/namespaces")["items"]}
        assert {"back-0", "back-1", "back-2"} <= names
        assert "refused" not in names
