"""Real OVN, privately: its daemons on Unix sockets in a temporary folder. They die with us."""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from ryu_apps.analysis.sandbox.switch import Sandbox, ask
from ryu_apps.errors import UnavailableError
from ryu_apps.state.cluster import View
from tests.support.ovn_rows import northbound_rows

PROGRAMS = ("ovn-northd", "ovn-controller", "ovn-nbctl", "ovn-sbctl", "ovn-trace")
SERVING = ("nb", "sb", "northd", "controller")

_KEEPER = 'read -r _; kill -KILL $(cat *.pid); rm -rf "$OVN_RUNDIR"'
_SEARCH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])


def require() -> None:
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=_SEARCH)]:
        raise UnavailableError(
            f"{missing[0]} is not installed; on Debian or Ubuntu: sudo apt install ovn-central"
            " ovn-host"
        )


def schemas() -> Path:
    """The folder of the schemas that belong to the OVN on PATH."""
    return Path(shutil.which("ovn-northd", path=_SEARCH)).resolve().parents[1] / "share/ovn"


class Ovn:
    """Both databases, northd, and `ovn-nbctl` as a daemon. Use it in a `with`."""

    def __init__(self) -> None:
        require()
        self.folder = Path(tempfile.mkdtemp(prefix="ryushift-ovn-", dir="/tmp"))
        self._nb, self._sb = (f"unix:{self.folder}/{name}.sock" for name in ("nb", "sb"))
        places = ("OVN_RUNDIR", "OVN_LOGDIR", "OVN_SYSCONFDIR", "OVS_RUNDIR", "OVS_SYSCONFDIR")
        self._env = {"PATH": _SEARCH, **dict.fromkeys(places, str(self.folder))}
        self._lines: dict[str, socket.socket] = {}
        self._keeper = subprocess.Popen(
            ["/bin/sh", "-c", _KEEPER], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
            cwd=self.folder, env=self._env, start_new_session=True,
        )  # fmt: skip

    def __enter__(self) -> Ovn:
        for name, remote in (("nb", self._nb), ("sb", self._sb)):
            self._run("ovsdb-tool", "create", f"{name}.db", f"{schemas()}/ovn-{name}.ovsschema")
            self._start(name, "ovsdb-server", f"--remote=p{remote}", f"{name}.db")
        self._start("northd", "ovn-northd", f"--ovnnb-db={self._nb}", f"--ovnsb-db={self._sb}")
        self._start("nbctl", "ovn-nbctl", f"--db={self._nb}")
        self.nbctl("--wait=sb", "sync")
        return self

    def __exit__(self, *_: object) -> None:
        for line in self._lines.values():
            line.close()
        self._keeper.communicate()

    @property
    def version(self) -> str:
        return self._run("ovn-northd", "--version").split()[1]

    def nbctl(self, *arguments: str) -> str:
        return self._ask("nbctl.ctl", "run", *arguments)

    def load(self, rows: list[dict], wait: str = "sb") -> None:
        """Insert `northbound_rows` in one transaction, which spares OVN its client's look-ups."""
        results = self._ask("nb.sock", "transact", "OVN_Northbound", *rows)
        assert not (errors := [one for one in results if one and "error" in one]), errors
        self.nbctl(f"--wait={wait}", "sync")

    def mirror(self, cluster: View) -> None:
        self.load(northbound_rows(cluster))

    def start_tracer(self, *options: str) -> None:
        """`ovn-trace` as a daemon reads the southbound database once, when it starts."""
        self._start("trace", "ovn-trace", f"--db={self._sb}", *options)

    def trace(self, *arguments: str) -> str:
        return self._ask("trace.ctl", "trace", *arguments)

    def add_node(self, switch: Sandbox, name: str, address: str) -> None:
        """Make a switch a chassis, with its own ovn-controller."""
        settings = {
            "system-id": name, "ovn-remote": f'"{self._sb}"', "ovn-encap-type": "geneve",
            "ovn-encap-ip": address, "ovn-bridge-datapath-type": "dummy",
        }  # fmt: skip
        pairs = (f"external_ids:{key}={value}" for key, value in settings.items())
        switch.vsctl("set", "Open_vSwitch", ".", *pairs)
        self._env["OVS_RUNDIR"] = str(switch.folder)
        self._start_controller()
        self._run("ovn-sbctl", f"--db={self._sb}", "--timeout=60", "wait-until", "Chassis", name)
        self.nbctl("--wait=hv", "sync")

    def declare_node(self, name: str, address: str) -> None:
        """A chassis that runs nothing."""
        self._run("ovn-sbctl", f"--db={self._sb}", "chassis-add", name, "geneve", address)

    def bind(self, ports: dict[str, str]) -> None:
        """Put ports on declared nodes, as those nodes' controllers would."""
        select = {"op": "select", "table": "Chassis", "where": [], "columns": ["name", "_uuid"]}
        (found,) = self._ask("sb.sock", "transact", "OVN_Southbound", select)
        chassis = {row["name"]: row["_uuid"] for row in found["rows"]}
        updates = (
            {
                "op": "update", "table": "Port_Binding", "where": [["logical_port", "==", port]],
                "row": {"chassis": chassis[node], "up": True},
            }
            for port, node in ports.items()
        )  # fmt: skip
        self._ask("sb.sock", "transact", "OVN_Southbound", *updates)
        self.nbctl("--wait=hv", "sync")

    def restart_controller(self) -> None:
        """`kill -9`, and return once its successor has brought the switch up to date."""
        os.kill(self.pid("controller"), signal.SIGKILL)
        (self.folder / "controller.pid").unlink()
        self._start_controller()
        self.nbctl("--wait=hv", "sync")

    def pid(self, name: str) -> int:
        return int((self.folder / f"{name}.pid").read_text())

    def _start_controller(self) -> None:
        self._start("controller", "ovn-controller", f"unix:{self._env['OVS_RUNDIR']}/db.sock")

    def _start(self, name: str, program: str, *arguments: str) -> None:
        own = f"{self.folder}/{name}"
        quiet = ["-vsyslog:off", "-vconsole:err", f"--log-file={own}.log", "-vfile:warn"]
        control = [] if program == "ovn-controller" else [f"--unixctl={own}.ctl"]
        daemon = ["--detach", "--no-chdir", f"--pidfile={own}.pid", *control]
        self._run(program, *daemon, *quiet, *arguments)

    def _run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.folder, env=self._env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, f"{command[0]}: {done.stderr}"
        return done.stdout

    def _ask(self, path: str, method: str, *parameters: object):
        if path not in self._lines:
            self._lines[path] = socket.socket(socket.AF_UNIX)
            self._lines[path].settimeout(600)
            self._lines[path].connect(str(self.folder / path))
        return ask(self._lines[path], method, *parameters)
