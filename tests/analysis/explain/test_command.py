import pytest

from tests.analysis.explain.conftest import DUMPS, outside

OPENSHIFT, LATER = DUMPS / "openshift-4.txt", DUMPS / "ovn-later.txt"


def test_explaining_needs_no_open_vswitch(ryushift, monkeypatch):
    monkeypatch.delattr("subprocess.Popen")
    assert "30 flows of OpenShift SDN" in ryushift("explain", OPENSHIFT).stdout


def test_a_dump_cannot_drive_the_terminal(ryushift, tmp_path):
    (dump := tmp_path / "dump").write_text('in_port="a\x07\x1b]0;b" actions=drop\n')
    assert {"\x07", "\x1b"}.isdisjoint(ryushift("explain", dump, "--flows").stdout)


def test_one_of_several_bridges_can_be_chosen(explain, ryushift, tmp_path):
    both = OPENSHIFT.read_text() + LATER.read_text()
    assert [one["layout"] for one in explain(both)["items"]] == ["openshift", "ovn"]
    assert [one["layout"] for one in explain(both, "--bridge", "2")["items"]] == ["ovn"]
    refused = ryushift("explain", tmp_path / "dump", "--packet", "in_port=1", status=2)
    assert "1 (br0, from line 2), 2 (unnamed, from line 33)" in refused.stderr


def test_two_dumps_run_together_are_noticed(explain):
    (notice,) = explain("in_port=1 actions=drop\nin_port=1 actions=output:2")["notices"]
    assert notice.startswith("line 2 has the table, priority and match of line 1")


@pytest.mark.parametrize(
    ("dump", "options", "message"),
    [
        (OPENSHIFT, "--table 7", "no flow in table 7"),
        (OPENSHIFT, "--from 10.8.0.5", "either --packet, or --from and --to"),
        (OPENSHIFT, "--packet ip --port 80", "either --packet, or --from and --to"),
        (OPENSHIFT, "--packet ip --summary", "do not go with a trace"),
        (OPENSHIFT, "--packet ip,nw_dts=1.1.1.1", '"nw_dts" is not a field'),
        (OPENSHIFT, "--from 10.8.0.99 --to 10.8.0.5", "no pod or node with the address 10.8.0.99"),
        (OPENSHIFT, "--from 10.8.0.5 --to 10.8.0.6 --protocol udp", "udp needs a port"),
        (OPENSHIFT, "--from 10.8.0.5 --to 10.8.0.6 --vnid 5", "--vnid is for a sender on another"),
        (OPENSHIFT, "--from 10.8.0.5 --to 10.8.0.6 --layout unknown", "with --packet"),
        (LATER, "--from 10.5.0.2 --to 10.5.0.1", "is on another node"),
        (LATER, "--from 10.5.0.1 --to 10.5.0.9", "does not show which MAC"),
    ],
)
def test_a_bad_question_is_refused(ryushift, dump, options, message):
    assert message in ryushift("explain", dump, *options.split(), status=2).stderr


def test_a_write_up_with_no_flows_is_said_to_have_none(ryushift):
    write_up = outside("sources/openshift-sdn-flows.de.txt")
    assert "holds no flows" in ryushift("explain", write_up, status=2).stderr
