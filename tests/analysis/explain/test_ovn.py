"""Pastes from real OVN: the release that is installed, and 25.03.

The logical flows, which `--uuid` ties to the flows, are the truth that the rest is held to.
"""

import gzip
import os
import re

import pytest

from ryu_apps.analysis.explain.paste import read_paste
from ryu_apps.analysis.explain.report import explained, layout_of
from ryu_apps.errors import UnavailableError
from tests.analysis.explain.conftest import DUMPS
from tests.analysis.explain.real_ovn import make_paste
from tests.analysis.explain.test_paste import cut

RECORDED = gzip.decompress((DUMPS / "ovn-25.03.txt.gz").read_bytes()).decode()


@pytest.fixture(scope="module", params=["installed", "25.03"])
def paste(request):
    try:
        return make_paste("--names") if request.param == "installed" else RECORDED
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def unlisted(paste):
    return paste.partition("$ ovn-sbctl")[0]


def br_int(text):
    return explained(layout_of(read_paste(text).dumps[0]))


def flows(text):
    return {flow.line: flow for table in br_int(text).tables for flow in table.flows}


def truth(paste):
    """By a flow's line, the stage and the text of its logical flow."""
    listed = re.findall(r"uuid=(\w+), table=\d+ *\((\w+) *\), priority=(\d+) *(.*)", paste)
    by_cookie = {int(uuid, 16): (stage, f"priority={a}{b}") for uuid, stage, a, b in listed}
    cookies = {
        number: int(found[1], 16)
        for number, line in enumerate(paste.splitlines(), 1)
        if (found := re.match(r" cookie=(\w+), table=([1-9])", line))
    }
    known = {line: by_cookie[cookie] for line, cookie in cookies.items() if cookie in by_cookie}
    assert len(known) > 400
    return known


def test_each_flow_gets_its_stage_and_its_logical_flow(paste):
    read, found = read_paste(paste), flows(paste)
    assert (read.unread, read.prose) == ([], [])
    assert {line: (found[line].stage, found[line].logical) for line in truth(paste)} == truth(paste)


def test_without_a_listing_the_stages_are_known_by_their_flows(paste):
    found = flows(unlisted(paste))
    assert all(found[line].stage == stage for line, (stage, _) in truth(paste).items())
    assert re.search(r"stages of release 2\d\.0[39]$", br_int(unlisted(paste)).description)


@pytest.mark.parametrize("cookies", ["kept", "left out"])
def test_without_uuids_the_logical_flow_is_found_by_its_match(paste, cookies):
    bare = re.sub(r"uuid=\w+, " + r"|cookie=\w+, " * (cookies == "left out"), "", paste)
    found, known = flows(bare), truth(paste)
    wrong = {
        found[line].flow: (found[line].logical, logical)
        for line, (_, logical) in known.items()
        if logical not in (found[line].logical or "")
    }
    assert wrong == {}
    assert sum(found[line].logical == known[line][1] for line in known) > 0.97 * len(known)


def renumbered(paste, move):
    table = r"(?<=table=)\d+(?=,)|(?<=resubmit\(,)\d+"
    return re.sub(table, lambda found: str(move(int(found[0]))), unlisted(paste))


def test_no_table_s_number_is_relied_on(explain):
    """As on OVN's main branch, where egress begins in 62 and delivery is in 89."""
    moved = renumbered(RECORDED, lambda n: n if n < 40 else n + 17 if n < 64 else n + 24)
    before, after = br_int(unlisted(RECORDED)), br_int(moved)
    assert [one.name for one in after.tables] == [one.name for one in before.tables]
    assert after.findings == before.findings
    reason = explain(moved, "--from", "10.0.0.10", "--to", "10.0.0.11", "-p", "22")["reason"]
    assert reason.startswith("dropped in table 70 (ls_out_acl_action), as decided in table 68")


def test_a_release_with_a_new_stage_gets_no_wrong_name():
    moved = renumbered(RECORDED, lambda n: n + (20 <= n < 40))
    found, known = flows(moved), truth(RECORDED)
    named = [line for line in known if (found[line].stage or "").startswith(("ls_", "lr_"))]
    assert all(found[line].stage == known[line][0] for line in named)
    assert len(named) > 0.9 * len(known)
    assert "not known" in br_int(moved).description


@pytest.mark.parametrize(("pre_acl", "pre_lb"), [(41, 40), (40, 41)])
def test_22_03_before_and_after_its_updates_swapped_two_stages(pre_acl, pre_lb):
    cleared = ",".join(f"load:0->reg{number}" for number in range(10))
    bridge = br_int(f"""
        table=16, priority=7,ct_state=+new+trk,metadata=1 actions=load:1->reg0[7],resubmit(,17)
        table=32, priority=50,metadata=1,dl_dst=02:00:00:00:00:0a actions=load:1->reg15
        table=39, priority=0 actions={cleared},resubmit(,40)
        table={pre_acl}, priority=100,ip,metadata=1 actions=load:1->reg0[0],resubmit(,{pre_acl + 1})
        table={pre_lb}, priority=0,metadata=1 actions=resubmit(,{pre_lb + 1})
        table=49, priority=50,reg15=1,metadata=1 actions=resubmit(,64)
    """)
    names = {table.table: table.name for table in bridge.tables}
    assert bridge.description.endswith("release 22.03")
    assert [names[one] for one in (pre_acl, pre_lb, 49)] == [
        *("ls_out_pre_acl", "ls_out_pre_lb", "ls_out_port_sec_l2")
    ]


def test_the_flows_that_counted_packets_are_enough(paste):
    lines = unlisted(paste).splitlines()
    found = flows("\n".join("" if "n_packets=0," in line else line for line in lines))
    stages = {line: found[line].stage for line in truth(paste).keys() & found.keys()}
    named = {line: stage for line, stage in stages.items() if stage and stage[:3] == "ls_"}
    assert named == {line: truth(paste)[line][0] for line in named}
    assert {"ls_out_acl", "ls_out_acl_eval"} & {*named.values()}


def test_one_line_of_a_security_group_s_drop_says_acl(explain):
    line = next(one for one in RECORDED.splitlines() if "reg8=0x20000/0x20000" in one)
    says = explain(line)["items"][0]["tables"][0]["flows"][0]["says"]
    assert says.endswith(
        "acl_drop set: clear acl_allow, acl_drop and acl_reject; drop (an ACL's verdict)"
    )


def test_counted_drops_lead_to_what_decided_them_and_routine_ones_are_apart(paste):
    drops = br_int(paste).drops
    causes = [
        (drop.packets, (drop.decided_by or [drop])[0].says) for drop in drops if not drop.routine
    ]
    assert [(packets, says.rpartition(" (")[2]) for packets, says in causes] == [
        (2, "the to-lport ACL of priority 1001: outport == @group && ip)"),
        (1, "port security)"),
    ]
    assert "check loopback" in [drop.stage for drop in drops if drop.routine]


def test_the_text_shows_the_deciding_flow_and_the_logical_flows(ryushift, tmp_path):
    (dump := tmp_path / "dump").write_text(RECORDED)
    printed = ryushift("explain", dump).stdout
    assert re.search(r"51 \(ls_out_acl_eval\) +\d+ +decided by: .*ACL of priority 1001", printed)
    assert "\nRoutine drops\n" in printed
    assert "match=(reg0[9] == 1 && (outport == @group && ip))" in printed


@pytest.mark.parametrize(
    ("question", "bridges", "reason"),
    [
        ("10.0.0.10 10.0.0.11 80", "br-int", "delivered to 10.0.0.11 (port db of switch inside)"),
        ("10.0.0.10 10.0.0.11 22", "br-int", "to-lport ACL of priority 1001: outport == @group"),
        ("10.0.0.10 10.0.0.11 83", "br-int", "priority 1003: ip4.src == {10.0.0.10, 10.0.0.12}"),
        ("10.0.0.10 10.0.0.11 23", "br-int", "from-lport ACL of priority 1004"),
        ("10.0.0.10 198.51.100.66 80", "br-int", "by the router's policy of priority 100"),
        ("10.9.0.5 10.0.0.11 80", "br-int", "delivered to 10.0.0.11"),
        ("10.9.0.5 10.0.0.11 22", "br-int", "to-lport ACL of priority 1001"),
        ("10.0.0.11 203.0.113.9 80", "br-int br-ex", "delivered to br-ex's ordinary switching"),
        ("203.0.113.9 192.0.2.10 80", "br-ex br-int", "delivered to 10.0.0.10 (port web of"),
        ("203.0.113.9 192.0.2.10 22", "br-ex br-int", "of priority 1001: outport == @group"),
    ],
)
def test_traces(explain, paste, question, bridges, reason):
    source, to, port = question.split()
    trace = explain(paste, "--from", source, "--to", to, "-p", port)
    assert reason in trace["reason"]
    assert [hop["bridge"] for hop in trace["hops"]] == bridges.split()


def test_the_next_bridge_gets_the_packet_as_it_was_translated(explain):
    only = "tcp,nw_src=192.0.2.2,nw_ttl=63,dl_dst=02:00:00:00:01:fe actions=output:1\n"
    paste = re.sub(".*actions=NORMAL\n", only, RECORDED)
    trace = explain(paste, "--from", "10.0.0.11", "--to", "203.0.113.9", "-p", "80")
    assert (trace["reason"], trace["notices"]) == ("delivered to eth1", [])


def test_patches_are_guessed_from_cut_names_and_the_guess_is_owned_up_to(explain):
    paste = RECORDED.partition("$ ovs-appctl")[0]
    trace = explain(paste, "--from", "10.0.0.11", "--to", "203.0.113.9", "-p", "80")
    assert len(trace["hops"]) == 2
    assert "is taken to be patched to patch-uplink-to of br-ex" in trace["notices"][0]


def test_an_address_that_is_no_port_s_comes_from_the_provider_network(explain, ryushift, tmp_path):
    alone = RECORDED.partition("$ ovs-ofctl -O OpenFlow15 show br-ex")[0]
    trace = explain(alone, "--from", "203.0.113.9", "--to", "192.0.2.10", "-p", "22")
    assert trace["hops"][0]["arrival"].startswith("from the provider network")
    assert trace["reason"].endswith("by a to-lport ACL of priority 1001")
    inside = ryushift(
        "explain", tmp_path / "dump", "--from", "10.0.0.77", "--to", "10.0.0.10", status=2
    )
    assert "no logical port with the address 10.0.0.77" in inside.stderr


def test_an_address_behind_a_remote_port_comes_through_the_tunnel(explain):
    trace = explain(RECORDED, "--from", "10.9.0.5", "--to", "10.0.0.11", "-p", "80")
    assert (
        "behind 10.0.0.12 (port far of switch inside), through the" in trace["hops"][0]["arrival"]
    )
    assert "is on another node" in trace["notices"][0]


def test_a_listing_alone_is_explained(explain, ryushift, tmp_path):
    result = explain("$ ovn-sbctl" + RECORDED.partition("$ ovn-sbctl")[2])
    items = {one["bridge"]: one for one in result["items"]}
    assert (list(items), result["notices"]) == (["edge", "inside", "provider"], [])
    assert sum(one["flows"] for one in items.values()) == RECORDED.count("uuid=")
    assert [(one["priority"], one["action"]) for one in items["inside"]["findings"]["acls"]] == [
        *((1004, "reject"), (1003, "drop"), (1002, "allow")),
        *((1003, "drop"), (1002, "allow"), (1001, "drop")),
    ]
    printed = ryushift("explain", tmp_path / "dump", "--table", "ls_out_acl_eval").stdout
    assert (
        "(outport == @group && ip): set acl_drop to 1; go to the next stage (a to-lport" in printed
    )
    refused = ryushift("explain", tmp_path / "dump", "--packet", "in_port=1", status=2)
    assert "holds only logical flows" in refused.stderr


def test_a_listing_may_be_wrapped_or_cut_short():
    lines = RECORDED.partition("lflow-list\n")[2].splitlines()
    clean = [flow[1:] for flow in read_paste("\n".join(lines)).logical]
    wrapped = read_paste("\n".join(cut(line, 100) for line in lines))
    assert [flow[1:] for flow in wrapped.logical] == clean
    damaged = read_paste("\n".join([lines[0], lines[1][:-9], *lines[2:]]))
    assert ([one.line for one in damaged.unread], len(damaged.logical)) == ([2], len(clean) - 1)


def test_a_listing_of_another_release_is_not_used(explain):
    result = explain(
        unlisted(RECORDED) + "  table=8 (ls_in_acl), priority=0, match=(1), action=(next;)"
    )
    assert "of another release" in result["notices"][0]
    assert "release 25.03" in result["items"][0]["description"]


def test_our_own_logical_flows_are_read_too(explain, ours, ryushift):
    listing = ryushift("lflows", "-f", DUMPS.parents[3] / "topologies" / "ovn.yaml").stdout
    (bridge,) = explain(ours("ovn.yaml", "br-int") + listing)["items"]
    logical = [flow["logical"] for table in bridge["tables"] for flow in table["flows"]]
    assert any("ip.ttl--" in one for one in filter(None, logical))
