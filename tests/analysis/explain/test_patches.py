"""Traces across bridges of no known layout, which only their ports' names or a listing join."""

import pytest

VSCTL = """
    Bridge a
        Port left
            Interface left
                type: patch
                options: {peer=right}
    Bridge "b"
        Port "right"
            Interface "right"
                type: patch
                options: {peer="left"}
"""
DPIF = """
system@ovs-system: hit:3 missed:1
  a:
    left 5/none: (patch: peer=right)
  b:
    right 6/none: (patch: peer=left)
"""
PACKET = "--bridge", "a", "--packet", "in_port=1,udp,nw_dst=10.0.0.1,udp_dst=53"


def paste(out, into):
    headers = "dl_vlan=7,dl_dst=02:00:00:00:00:07,nw_dst=10.0.0.2,tp_dst=5353"
    return f"""$ ovs-ofctl dump-flows a
udp,in_port=1 actions=ct(commit,table=1,nat(dst=10.0.0.2:5353))
table=1, actions=mod_vlan_vid:7,mod_dl_dst:02:00:00:00:00:07,load:1->reg0,output:{out},strip_vlan
$ ovs-ofctl dump-flows b
udp,in_port={into},{headers},reg0=0 actions=ct(table=1)
table=1, ct_state=+new actions=output:9
"""


@pytest.mark.parametrize(
    "text",
    [paste("patch-a-to-b", "patch-b-to-a"), paste("left", "right") + VSCTL, paste(5, 6) + DPIF],
    ids=["names", "ovs-vsctl", "dpif"],
)
def test_headers_cross_a_patch_and_registers_do_not(explain, text):
    trace = explain(text, *PACKET)
    assert (trace["reason"], trace["notices"]) == ("delivered to port 9", [])
    assert [hop["bridge"] for hop in trace["hops"]] == ["a", "b"]


def test_conntrack_s_answers_are_used_up_in_order(explain):
    states = "--ct-next", "trk,new", "--ct-next", "trk,est"
    assert explain(paste(5, 6) + DPIF, *PACKET, *states)["reason"].startswith(
        "dropped in table 1 of b"
    )


def test_ports_whose_numbers_are_not_known_are_not_joined(explain):
    assert len(explain(paste(5, 6) + VSCTL, *PACKET)["hops"]) == 1


def test_a_loop_between_bridges_ends(explain):
    text = "$ ovs-ofctl dump-flows a\nin_port=1 actions=output:5\nin_port=5 actions=IN_PORT\n"
    text += "$ ovs-ofctl dump-flows b\nactions=IN_PORT\n" + DPIF
    trace = explain(text, *PACKET)
    assert (trace["verdict"], len(trace["hops"])) == ("unknown", 16)
