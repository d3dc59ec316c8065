import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ryu_apps.analysis.sandbox import switch
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import SwitchError, UnavailableError
from tests.support.waiting import eventually


def processes_in(folder):
    def works_there(link):
        try:
            return str(link.readlink()).startswith(str(folder))
        except OSError:
            return False

    return [link.parent.name for link in Path("/proc").glob("[0-9]*/cwd") if works_there(link)]


def test_it_is_a_switch_that_the_usual_tools_reach():
    with Sandbox() as ovs:
        ovs.add_bridge("br0")
        ovs.add_ports("br0", {"left": 5, "right": 7})
        add = ["ovs-ofctl", "add-flow", "br0", "in_port=left,actions=output:right"]
        subprocess.run(add, env=ovs.environment, check=True)
        assert "output:7" in ovs.call("ofproto/trace", "br0", "in_port=5")
        with pytest.raises(SwitchError, match="br9"):
            ovs.call("ofproto/trace", "br9", "in_port=5")
        assert len(processes_in(ovs.folder)) == 3
    assert not processes_in(ovs.folder)
    assert not ovs.folder.exists()


def test_it_ends_when_its_parent_is_killed():
    program = (
        f"import {switch.__name__} as s; o = s.Sandbox(); print(o.folder, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as parent:
        folder = Path(parent.stdout.readline().strip())
        assert processes_in(folder)
        os.killpg(parent.pid, signal.SIGKILL)
    eventually(lambda: not processes_in(folder) and not folder.exists())


def test_it_starts_with_no_sbin_in_the_path_and_a_deep_temporary_folder(monkeypatch, tmp_path):
    (deep := tmp_path / ("x" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(deep))
    monkeypatch.setenv(
        "PATH", os.pathsep.join(one for one in os.get_exec_path() if "sbin" not in one)
    )
    with Sandbox() as ovs:
        assert "Open vSwitch" in ovs.call("version")


def test_a_missing_program_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnavailableError, match=r"ovsdb-tool is not installed.*apt install"):
        Sandbox()
