"""Each of Mininet's prompt commands works, or says why not."""

import re

import pytest

from tests.support.lab import TOPOLOGIES
from tests.support.user import User
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def user(lab_machine):
    with User(DISPLAY="") as someone:
        someone("lab", "up", TOPOLOGIES / "multitenant.yaml", "--underlay", "single,3")
        yield someone


def say(user, *lines):
    return user("lab", "cli", input="".join(f"{line}\n" for line in lines))


def test_iperf_measures_an_open_pair_and_names_a_closed_one(user):
    measure = "py net.iperf([red_web, red_db], seconds=1{})"
    said = say(
        user,
        "link node-1 s1 bw=5",
        measure.format(""),
        measure.format(", l4Type='UDP', udpBw='1M'").replace("red_db", "node_1"),
        "links",
        "link node-1 s1 plain",
        "iperf red/web blue/db",
    )
    tcp = re.search(r"Results: \['([\d.]+) ([KM])bits/sec'", said)
    assert tcp[2] == "K" or float(tcp[1]) <= 5
    assert "Results: ['1M', '" in said
    assert "from node-1: bw=5; from s1: bw=5" in said
    assert "red/web cannot reach blue/db on tcp/5001" in said


def test_the_other_commands_answer(user, tmp_path):
    (script := tmp_path / "again").write_text(f"source {tmp_path}/again\n")
    expected = {
        "time red/web echo hello": r"hello\s+\*\*\* Elapsed time",
        "py red_web.IP() == lab.address('red/web')": "True",
        "py red/web.IP()": r"write red/web as red_web",
        "px answer = 6 * 7\npy answer": "42",
        "pingpairfull": r"blue/db->blue/web: 1/",
        "h1 ping -c1 -W10 h2": "1 received",
        "ports": "s1 s1-eth1:1 s1-eth2:2 s1-eth3:3",
        "dpctl dump-flows table=0": "actions=NORMAL",
        "link node-1 s1 down\nlinks\nlink node-1 s1 up": r"s1:s1-eth1 \(DOWN DOWN\)",
        "link node-1 node-2 down": "no link joins node-1 and node-2",
        "xterm red/web": "DISPLAY is not set",
        "x red/web xclock": "x needs a display",
        "source /absent": "No such file",
        f"source {script}": "nested files",
    }
    said = say(user, *expected)
    assert [line for line, answer in expected.items() if not re.search(answer, said)] == []


def test_xterm_is_given_a_shell_inside_the_pod(user, tmp_path):
    """No display is at hand, so a script takes the place of the terminal."""
    terminal, shown = tmp_path / "xterm", tmp_path / "shown"
    terminal.write_text(f'#!/bin/sh\nshift 3; echo "hostname -I" | "$@" >{shown}\n')
    terminal.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(user.env, "DISPLAY", ":99")
        patch.setitem(user.env, "PATH", f"{tmp_path}:{user.env['PATH']}")
        address = say(user, "xterm red/web", "px net.terms[0].wait()", "py red_web.IP()")
    assert eventually(shown.read_text).strip() == address.strip()
