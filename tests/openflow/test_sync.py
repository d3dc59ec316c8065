import pytest

from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import SwitchError
from ryu_apps.openflow.actions import goto, load, output
from ryu_apps.openflow.channel import SocketChannel
from ryu_apps.openflow.drift import drift
from ryu_apps.openflow.fields import REG
from ryu_apps.openflow.flow import Flow, Meter, Owned, flow_line
from ryu_apps.openflow.match import ip, match
from ryu_apps.openflow.sync import Sync
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.openshift.tables import Table
from ryu_apps.pipelines.ovn.br_int import BR_INT
from ryu_apps.state.resource import Key
from tests.support.dumps import dump, ofctl
from tests.support.logical import EVERYTHING
from tests.support.manifests import cluster_of, network, pod, policy, selector

OWNER = Key("Pod", "red", "web")


@pytest.fixture
def ovs():
    with Sandbox() as sandbox:
        sandbox.add_bridge("br0")
        yield sandbox


@pytest.fixture
def sync(ovs):
    channel = SocketChannel(ovs.management_socket("br0"))
    sync = Sync(channel)
    sync.begin()
    yield sync
    channel.close()


def slots(*flows):
    return {flow.slot: Owned(OWNER, flow) for flow in flows}


def compiled(mode):
    rule = {
        "from": [{"podSelector": selector(app="web")}, {"ipBlock": {"cidr": "0.0.0.0/0"}}],
        "ports": [{"port": 80, "endPort": 90}],
    }
    pods = (
        pod("red/web", labels={"app": "web"}),
        pod("red/vm", mac="learn"),
        pod("red/far", "node-2"),
    )
    both = policy("red/both", ingress=[rule], egress=[{"to": [{"namespaceSelector": {}}]}])
    root, documents = (
        (BR_INT.root, EVERYTHING) if mode == "br-int" else (BR0.root, (network(mode), *pods, both))
    )
    compiler = Compiler(root, cluster_of(*documents), "node-1")
    compiler.settle()
    return compiler


@pytest.mark.parametrize("mode", ["subnet", "multitenant", "networkpolicy", "br-int"])
def test_text_and_wire_forms_give_the_same_flows_as_ovs_spells_them(ovs, sync, mode):
    compiler = compiled(mode)
    sync.replace(compiler.output, sync.begin(BR_INT.options))
    ovs.add_bridge("by-text")
    ofctl(ovs, "add-tlv-map", "by-text", "{class=0x102,type=0x80,len=4}->tun_metadata0")
    ofctl(ovs, "add-flows", "by-text", "-", input="\n".join(map(flow_line, compiler.flows())))
    assert dump(ovs, "br0") == dump(ovs, "by-text")
    assert len(dump(ovs, "br0")) == len(compiler.flows())
    assert not drift(compiler.output, sync.live_flows())


def test_a_flow_that_is_too_large_undoes_those_already_sent(ovs, sync):
    small = [Flow(Table.POLICY, 1, match(reg0=number)) for number in range(2500)]
    huge = Flow(Table.POLICY, 2, match(), *(load(REG[0], number) for number in range(3000)))
    with pytest.raises(SwitchError, match=r"Pod red/web: a flow in table 80 outgrows"):
        sync.update(slots(*small, huge))
    sync.update(slots(small[-1]))
    assert len(dump(ovs, "br0")) == 1


@pytest.mark.parametrize("others", [0, 500], ids=["before it is sent", "after it is sent"])
def test_a_meter_can_be_set_again_when_its_change_was_given_up(ovs, sync, others):
    small = [Flow(Table.POLICY, 1, match(reg0=number)) for number in range(others)]
    huge = Flow(Table.POLICY, 2, match(), *[load(REG[0], 1)] * 3000)
    with pytest.raises(SwitchError, match="outgrows"):
        sync.update(slots(Meter(1, 10, 20), *small, huge))
    sync.update(slots(Meter(1, 30, 40)))
    assert "rate=30 burst_size=40" in ofctl(ovs, "dump-meters", "br0")


def test_replacing_mends_what_differs_and_keeps_counters(ovs, sync):
    compiler = compiled("networkpolicy")
    sync.replace(compiler.output, [])
    right = dump(ovs, "br0")
    ofctl(ovs, "packet-out", "br0", f"in_port=controller packet={bytes(60).hex()} actions=table")
    ofctl(ovs, "add-flow", "br0", "table=80,priority=9000,tcp,tp_dst=22,actions=output:3")
    ofctl(ovs, "del-flows", "br0", "table=70")
    ofctl(ovs, "mod-flows", "br0", "table=40,arp,actions=drop")
    ofctl(ovs, "add-meter", "br0", "meter=999,pktps,band=type=drop,rate=1")

    sync.replace(compiler.output, sync.begin())

    assert dump(ovs, "br0") == right
    assert "meter=999" not in ofctl(ovs, "dump-meters", "br0")
    assert sum(flow.packets for flow in sync.live_flows()) == 1


@pytest.mark.parametrize(
    "bad",
    [
        Flow(Table.POLICY, 1, ip(), goto(Table.ROUTE)),
        Flow(Table.POLICY, 1, match(tcp_dst=80)),
        Flow(Table.POLICY, 1, ip(), *[load(REG[0], 1)] * 3000),
    ],
    ids=["backward goto", "missing prerequisite", "too long"],
)
def test_a_refused_flow_names_its_owner_and_changes_nothing(ovs, sync, bad):
    good = Flow(Table.ENTRY, 1, ip(), output(1))
    with pytest.raises(SwitchError, match="Pod red/web"):
        sync.update(slots(good, bad))
    assert dump(ovs, "br0") == []

    sync.update(slots(good))
    assert len(dump(ovs, "br0")) == 1


def test_a_refusal_at_commit_rolls_the_bundle_back(ovs, sync):
    limit = "--id=@limit create Flow_Table flow_limit=1 -- set Bridge br0 flow_tables:70=@limit"
    ovs.vsctl("--", *limit.split())
    flows = [Flow(Table.POD_DESTINATION, priority, ip()) for priority in (1, 2)]
    with pytest.raises(SwitchError, match="Pod red/web: the table is full"):
        sync.update(slots(*flows))
    assert dump(ovs, "br0") == []
