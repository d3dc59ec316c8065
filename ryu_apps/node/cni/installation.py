"""Puts the plugin, and the configuration that names it, where the node's runtime finds them."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

import msgspec

from ryu_apps.errors import UnavailableError
from ryu_apps.node.cni import plugin
from ryu_apps.node.cni.folders import Folders
from ryu_apps.node.host.record import write_whole

NAME = "ryushift"
CONFIGURATION = f"10-{NAME}.conflist"
_INTERPRETER = "/usr/bin/python3"
_NODE_ROOT = "/proc/1/root"
"""The agent's pod shares the node's processes."""


def install_plugin(folders: Folders) -> None:
    text = (files(__package__) / "plugin.py").read_text()
    text = text.replace(f'"{plugin.SOCKET}"', ascii(str(folders.socket)))
    _install(folders.cni_bin / NAME, text.encode(), 0o755)


def install_configuration(folders: Folders) -> None:
    """From now on the kubelet calls the node Ready. The file stays when the agent ends."""
    _require_interpreter()
    plugins = [{"type": NAME, "capabilities": {"bandwidth": True}}]
    document = {"cniVersion": plugin.VERSIONS[-1], "name": NAME, "plugins": plugins}
    text = msgspec.json.format(msgspec.json.encode(document)) + b"\n"
    _install(folders.cni_conf / CONFIGURATION, text, 0o644)


def _require_interpreter() -> None:
    """Without it, the runtime would say only that the plugin does not exist."""
    try:
        Path(f"{_NODE_ROOT}{_INTERPRETER}").lstat()
    except FileNotFoundError:
        problem = f"the node has no {_INTERPRETER}, which runs the CNI plugin"
        raise UnavailableError(f"{problem}; install its package python3") from None
    except PermissionError:
        return


def _install(path: Path, data: bytes, mode: int) -> None:
    # containerd misses a file that is moved in from another folder, and reloads at any change.
    if not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data, mode)
