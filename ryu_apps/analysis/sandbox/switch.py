"""A private Open vSwitch on the dummy datapath. It needs no privileges and touches no network."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from ryu_apps.errors import SwitchError, UnavailableError
from ryu_apps.home import search_path
from ryu_apps.processes import await_end, finish

_TOOLS = ("ovsdb-tool", "ovsdb-server", "ovs-vswitchd", "ovs-vsctl")
_FOLDERS = ("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR")
_PATIENCE = 30
_LONGEST_FOLDER = 70
"""A socket's path has 107 bytes at most."""

# The daemons' parent. Its input ends when we close it or die, however we die.
_KEEPER = """
ovsdb-tool create conf.db
ovsdb-server conf.db --remote=punix:db.sock --unixctl=none -vsyslog:off -vconsole:err &
database=$!
until ovs-vsctl --no-wait -vsyslog:off init 2>/dev/null || ! kill -0 $database; do sleep 0.002; done
ovs-vswitchd --enable-dummy=override --disable-system --disable-system-route \\
    --unixctl=control.sock -vsyslog:off -vconsole:err &
read -r _
kill -KILL $database $!
wait
rm -rf "$OVS_RUNDIR"
"""


def ask(daemon: socket.socket, method: str, *parameters: object) -> object:
    """One JSON-RPC call. The protocol has no framing: a reply is whole when it parses."""
    daemon.sendall(json.dumps({"id": 0, "method": method, "params": parameters}).encode())
    data = b""
    while chunk := daemon.recv(1 << 16):
        data += chunk
        if not chunk.endswith(b"}"):
            continue
        try:
            reply = json.loads(data)
        except ValueError:
            continue
        if reply["error"]:
            raise SwitchError(f"{method}: {str(reply['error']).strip()}")
        return reply["result"]
    raise ConnectionError("it closed its control socket")


class Sandbox:
    """Serves one caller at a time. Use it in a `with`, or `close` it."""

    def __init__(self) -> None:
        search = search_path()
        if missing := [tool for tool in _TOOLS if not shutil.which(tool, path=search)]:
            raise UnavailableError(
                f"tracing needs Open vSwitch's programs, and {missing[0]} is not installed; "
                "on Debian or Ubuntu: sudo apt install openvswitch-switch"
            )
        deep = len(os.fsencode(tempfile.gettempdir())) > _LONGEST_FOLDER - len("/ryushift-12345678")
        self.folder = Path(tempfile.mkdtemp(prefix="ryushift-", dir="/tmp" if deep else None))
        self.environment = {"PATH": search, **dict.fromkeys(_FOLDERS, str(self.folder))}
        """With this, `ovs-ofctl` and `ovs-vsctl` reach the sandbox."""
        self.control_socket = self.folder / "control.sock"
        self._control = socket.socket(socket.AF_UNIX)
        with (self.folder / "errors").open("wb") as errors:
            self._keeper = subprocess.Popen(
                ["/bin/sh", "-c", _KEEPER],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                cwd=self.folder,
                env=self.environment,
                start_new_session=True,
            )
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        deadline = time.monotonic() + _PATIENCE
        self._control.settimeout(_PATIENCE)
        while time.monotonic() < deadline:
            try:
                return self._control.connect(str(self.control_socket))
            except (FileNotFoundError, ConnectionRefusedError):
                time.sleep(0.002)
        errors = (self.folder / "errors").read_text().strip()
        raise UnavailableError(f"the private Open vSwitch did not start: {errors}")

    def vsctl(self, *arguments: str) -> str:
        """Run `ovs-vsctl`, which returns once the switch has made the change."""
        command = ["ovs-vsctl", f"--timeout={_PATIENCE}", "-vsyslog:off", *arguments]
        done = finish(command, env=self.environment, capture_output=True, text=True)
        if done.returncode:
            raise UnavailableError(f"the private Open vSwitch failed: {done.stderr.strip()}")
        return str(done.stdout)

    def add_bridge(self, bridge: str, *settings: str) -> None:
        """Add an empty bridge. Settings are columns, as in `other_config:dp-desc=node-1`."""
        self.add_bridges([bridge], *settings)

    def add_bridges(self, bridges: Iterable[str], *settings: str) -> None:
        closed = ("datapath_type=dummy", "fail_mode=secure", "other_config:disable-in-band=true")
        arguments: list[str] = []
        for bridge in bridges:
            arguments += ("--", "add-br", bridge, "--", "set", "Bridge", bridge, *closed, *settings)
        self.vsctl(*arguments)

    def add_ports(self, bridge: str, numbers: Mapping[str, int]) -> None:
        """Add dummy ports by name and OpenFlow number. Names are unique across bridges."""
        arguments: list[str] = []
        for name, number in numbers.items():
            arguments += ("--", "add-port", bridge, name)
            arguments += ("--", "set", "Interface", name, "type=dummy", f"ofport_request={number}")
        self.vsctl(*arguments)

    def management_socket(self, bridge: str) -> str:
        """Where a bridge speaks OpenFlow."""
        return str(self.folder / f"{bridge}.mgmt")

    def call(self, command: str, *arguments: str) -> str:
        """What `ovs-appctl` would print, without the cost of a process."""
        try:
            return str(ask(self._control, command, *arguments))
        except OSError as error:
            raise UnavailableError(f"the private Open vSwitch has stopped: {error}") from error

    def close(self) -> None:
        self._control.close()
        await_end(self._keeper)

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
