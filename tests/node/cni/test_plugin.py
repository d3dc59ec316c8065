"""The installed plugin and the agent's socket, with calls that never get as far as a switch.

The rest needs an API server, and is in tests/kubernetes/cni.
"""

import stat
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from ryu_apps.errors import UnavailableError
from ryu_apps.node.bridges import KERNEL
from ryu_apps.node.cni import installation
from ryu_apps.node.cni.folders import Folders
from ryu_apps.node.cni.ipam import Ipam
from ryu_apps.node.cni.leader import LeaderClient
from ryu_apps.node.cni.sandboxes import Sandboxes
from ryu_apps.node.cni.server import PluginServer
from ryu_apps.node.vswitchd import Vswitchd
from tests.node.cni.runtime import CONFIGURATION, call

DEL = {"COMMAND": "DEL", "CONTAINERID": "c1", "IFNAME": "eth0"}


@contextmanager
def installed():
    """Its folders, and the command that runs it. The shebang's Python may not be installed."""
    with tempfile.TemporaryDirectory(prefix='it\'s "é" ', dir="/tmp") as name:
        installation.install_plugin(folders := Folders(*[Path(name)] * 4))
        yield folders, [sys.executable, "-IS", folders.cni_bin / "ryushift"]


@pytest.fixture(scope="module")
def plugin():
    with installed() as (folders, command):
        ipam, switch = Ipam(folders.state / "sandboxes.json"), Vswitchd(KERNEL, folders.run)
        with PluginServer(folders.socket, Sandboxes("n", ipam, switch, LeaderClient())) as server:
            threading.Thread(target=server.serve_forever).start()
            assert stat.S_IMODE(folders.socket.stat().st_mode) == 0o600
            yield command
            server.shutdown()


def test_version_needs_no_agent_and_other_calls_say_to_try_again():
    with installed() as (_, command):
        answer = call(command, {"cniVersion": "0.4.0"}, COMMAND="VERSION")
        assert (answer["cniVersion"], answer["supportedVersions"][-1]) == ("0.4.0", "1.0.0")
        assert call(command, b"", COMMAND="VERSION")["cniVersion"] == "1.0.0"
        error = call(command, **DEL)
    assert (error["cniVersion"], error["code"]) == ("1.0.0", 11)
    assert "agent does not answer" in error["msg"]


def test_del_of_an_unknown_container_succeeds(plugin):
    assert call(plugin, **DEL) is None
    assert call(plugin, CONFIGURATION | {"prevResult": {"dns": {}}}, **DEL, NETNS="/gone") is None


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"COMMAND": "GC"}, "CNI_COMMAND"),
        ({"CONTAINERID": ""}, "CNI_CONTAINERID"),
        ({"CONTAINERID": "../c1"}, "CNI_CONTAINERID"),
        ({"IFNAME": ""}, "CNI_IFNAME"),
        ({"ARGS": b"\xff"}, "UTF-8"),
        ({"COMMAND": "ADD", "IFNAME": "net1"}, "CNI_IFNAME"),
        ({"COMMAND": "ADD"}, "CNI_NETNS"),
        ({"COMMAND": "ADD", "NETNS": "/nowhere"}, "CNI_NETNS"),
        ({"COMMAND": "CHECK", "NETNS": __file__}, "CNI_NETNS"),
    ],
)
def test_a_bad_variable_is_named(plugin, variables, named):
    error = call(plugin, **DEL | variables)
    assert error["code"] == 4
    assert named in error["msg"]


@pytest.mark.parametrize(
    ("configuration", "code", "cause"),
    [
        ({"cniVersion": "1.1.0"}, 1, "1.0.0"),
        (b"", 6, "not JSON"),
        (b'{"cniVersion": "\xff"}', 6, "not JSON"),
        (b'{"x": ' + b"[" * 100_000, 6, "not JSON"),
        ({}, 7, "cniVersion"),
        (CONFIGURATION | {"runtimeConfig": {"bandwidth": {"egressRate": -1}}}, 7, "egressRate"),
        (CONFIGURATION | {"padding": "x" * 2_000_000}, 7, "bytes long"),
    ],
    ids=["version", "empty", "bytes", "nested", "no version", "rate", "long"],
)
def test_a_bad_configuration_gets_the_specifications_code(plugin, configuration, code, cause):
    error = call(plugin, configuration, **DEL)
    assert error["code"] == code
    assert cause in error["msg"]


def test_a_node_without_python_is_told_so_and_gets_no_configuration(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "_NODE_ROOT", str(tmp_path))
    with pytest.raises(UnavailableError, match="install its package python3"):
        installation.install_configuration(Folders(*[tmp_path] * 4))
    assert not list(tmp_path.iterdir())
