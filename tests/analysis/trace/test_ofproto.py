"""The reader of `ofproto/trace`, on flows that are no pipeline of ours."""

import subprocess

import pytest

from ryu_apps.analysis.sandbox.ofproto import read_walk
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.openflow.fields import ETH_DST, REG, TUN_DST, TUN_ID

FLOWS = """
cookie=18,priority=7,ip actions=load:10->reg0,resubmit(,5),resubmit(,6),load:1->reg3[4],goto_table:9
table=6,ip actions=push:reg0,pop:reg7[0..31],set_field:0x200/0xf00->reg3,resubmit(,7),load:2->reg2
table=7 actions=set_field:02:00:00:00:00:01->eth_dst
table=9,ip actions=set_field:192.0.2.1->tun_dst,move:reg0->tun_id[0..31],ct(commit,table=100)
table=100,ip actions=output:1,set_field:192.0.2.2->tun_dst,output:3,output:reg2,in_port
"""


@pytest.fixture(scope="module")
def walk():
    with Sandbox() as ovs:
        ovs.add_bridge("other")
        add = ["ovs-ofctl", "-OOpenFlow15", "add-flows", "other", "-"]
        subprocess.run(add, input=FLOWS, text=True, env=ovs.environment, check=True)
        return read_walk(ovs.call("ofproto/trace", "other", "in_port=3,tcp,nw_src=10.0.0.1"))


def test_every_look_up_is_a_visit_through_resubmits_and_conntrack(walk):
    assert [visit.table for visit in walk.visits] == [0, 5, 6, 7, 9, 100]
    first, miss = walk.visits[:2]
    assert (first.priority, first.match, first.cookie) == (7, "ip", 0x12)
    assert miss.priority is None


def test_actions_after_a_resubmit_belong_to_the_outer_flow(walk):
    assert [len(visit.actions) for visit in walk.visits] == [5, 1, 5, 1, 3, 5]


def test_values_are_as_each_flow_left_them(walk):
    outer, _, inner, innermost, *_ = (visit.values for visit in walk.visits)
    assert (innermost[REG[7]], innermost[ETH_DST], innermost.get(REG[2])) == (
        10,
        0x020000000001,
        None,
    )
    assert (inner[REG[2]], inner[REG[3]]) == (2, 0x200)
    assert outer[REG[3]] == 0x210


def test_outputs_keep_their_own_tunnel_and_skip_the_input_port(walk):
    sent = [(port, values[TUN_DST] & 255, values[TUN_ID]) for port, values in walk.outputs]
    assert sent == [(1, 1, 10), (2, 2, 10), (3, 2, 10)]
