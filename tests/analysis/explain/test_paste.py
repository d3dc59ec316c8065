"""However a dump is pasted, the same flows are read, and what is not read is reported."""

import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ryu_apps.analysis.explain.paste import read_paste
from ryu_apps.analysis.explain.report import explained, layout_of
from ryu_apps.errors import InvalidError
from tests.analysis.explain.conftest import DUMPS

LINES = (DUMPS / "openshift-4.txt").read_text().splitlines()[1:]
LATER = (DUMPS / "ovn-later.txt").read_text().splitlines()[1:]
STATISTICS = "duration=8.1s, n_bytes=0, idle_age=3, hard_timeout=9, reset_counts n_packets"


def flows(lines):
    paste = read_paste("\n".join(lines))
    assert (paste.unread, paste.prose) == ([], [])
    (dump,) = paste.dumps
    return [(one.table, one.priority, one.protocol, one.match, one.actions) for one in dump.entries]


def cut(line, width):
    return "\n".join(line[at : at + width] for at in range(0, len(line), width))


@pytest.mark.parametrize(
    "pasted",
    [
        lambda line: line + "\r",
        lambda line: line + "\r\r",
        lambda line: f"\t  {line}  \n",
        lambda line: f">{line}",
        lambda line: f"12.{line}",
        lambda line: f"node-a.log:Oct 12 10:00:01{line}",
        lambda line: f"# a remark, with actions=drop\n{line}  # another\n// 继续\n...",
        lambda line: f"[root@n1 ~]# date\n{line}\n$ ",
        lambda line: f"OFPST_FLOW reply (OF1.3) (xid=0x2): flags=[more]\n{line}",
        lambda line: re.sub(r"cookie=\w+, |n_packets=\d+, ", "", line),
        lambda line: line.replace("n_packets", STATISTICS),
        lambda line: line.replace(", table=", ", table_id=").replace(" actions", ",actions"),
        lambda line: line.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda line: line.replace("actions=", "\x1b[31m\x1b[Kactions=\x1b[m\x1b[K"),
        lambda line: line.replace(" actions=", "\n    actions="),
        lambda line: line.replace(" actions=", " \\\n    actions=").replace(", \\", ",\\"),
        lambda line: line.replace(",goto", ",\n      goto"),
        lambda line: textwrap.fill(line, 72, break_long_words=False, break_on_hyphens=False),
    ],
)
def test_every_way_to_paste_gives_the_same_flows(pasted):
    assert flows(map(pasted, LINES)) == flows(LINES)


@pytest.mark.parametrize("lines", [LINES, LATER])
def test_a_terminal_of_any_width_gives_the_same_flows(lines):
    for width in range(60, 200):
        assert flows(cut(line, width) for line in lines) == flows(lines), width


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("table=20, priority=100,ip,nw_sr", 'no "actions="'),
        ("table=20, priority=100,ip,nw_scr=10.0.0.1 actions=drop", '"nw_scr" is not a field'),
        ("table=20, priority=100,ip,nw_src=10.0.0.256 actions=drop", '"10.0.0.256" is not a'),
        ("table=20, priority=100,ip,nw_src=10.0.0.0/33 actions=drop", "too long a prefix"),
        ("table=20, priority=70000 actions=drop", "above 65535"),
        ("table=300, priority=1 actions=drop", "no table 300"),
        ("table=20, tcp,tp_dst=99999 actions=drop", "does not fit"),
        ("table=20, dl_dst=01:00:00:00:00:00/::1:0:0:0 actions=drop", "does not fit"),
        ("table=20, priority=1 actions=frobnicate", '"frobnicate" is not an action'),
        ("table=20, priority=1 actions=ct(commit", "cut short"),
        ("table=20, priority=1 actions=output:1,", "cut short"),
        ("table=20, priority=1 actions=load:0x1->", "not a field"),
        ("table=20, priority=1 actions=" + "clone(" * 99 + "drop" + ")" * 99, "32 deep"),
    ],
)
def test_a_bad_line_is_reported_by_number_and_spares_the_rest(line, reason):
    paste = read_paste("\n".join([*LINES[:4], line, *LINES[4:]]))
    (unread,) = paste.unread
    assert unread.line == 5
    assert reason in unread.reason
    assert len(paste.dumps[0].entries) == len(LINES)


def test_prose_is_not_taken_for_the_end_of_a_flow():
    paste = read_paste("\n".join(f"{line}\nDone" for line in LINES))
    assert [one.actions for one in paste.dumps[0].entries] == [one[-1] for one in flows(LINES)]
    assert paste.prose == list(range(2, 2 * len(LINES) + 1, 2))


def test_bridges_are_kept_apart_and_a_bridge_s_tables_together():
    first, rest = LINES[:5], LINES[5:]
    text = [
        *("$ sudo ovs-ofctl -O OpenFlow13 dump-flows br0 table=0", *first),
        *("$ ovs-ofctl dump-flows br-int", "NXST_FLOW reply (xid=0x4):", *LATER),
        *("# ovs-ofctl dump-flows -O OpenFlow13 br0 | grep -v table=0", *rest),
        *("[root@other ~]# ovs-ofctl dump-flows br0", *LINES),
        *("NXST_FLOW reply (xid=0x4):", *LATER),
    ]
    sizes = [(dump.bridge, len(dump.entries)) for dump in read_paste("\n".join(text)).dumps]
    assert sizes == [("br0", 30), ("br-int", 11), ("br0", 30), ("", 11)]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "holds no flows"),
        ("table=1, priority=5", 'line 1: it has no "actions="'),
        ("recirc_id(0),in_port(2),eth_type(0x0806), packets:0, actions:3", "datapath's cached"),
    ],
)
def test_text_with_no_flow_is_refused(text, reason):
    with pytest.raises(InvalidError, match=reason):
        read_paste(text)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([LINES, LATER]),
    st.integers(0, 10**6),
    st.integers(0, 12),
    st.text('0123456789xf,=:/()[]."-> \n', max_size=3),
)
def test_damage_anywhere_costs_only_the_flows_that_it_touches(lines, place, lost, added):
    text = "\n".join(lines)
    place %= len(text)
    paste = read_paste(text[:place] + added + text[place + lost :])
    assert sum(explained(layout_of(dump)).flows for dump in paste.dumps) >= len(lines) - 2
