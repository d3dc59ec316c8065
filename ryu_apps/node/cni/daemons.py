"""`ryushift node switch`: runs Open vSwitch's two daemons, for as long as both live."""

from __future__ import annotations

import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from ryu_apps.errors import SwitchError, UnavailableError
from ryu_apps.node.cni import ovsdb
from ryu_apps.node.cni.folders import Folders, occupy
from ryu_apps.node.host.survey import has_kernel_datapath
from ryu_apps.node.programs import require, run
from ryu_apps.node.readiness import await_until
from ryu_apps.processes import await_end

_OPTIONS = ("--pidfile", "--no-chdir", "-vsyslog:off", "-vconsole:info")
# It sees the node's own traffic on the uplink too, and would log each segment that is too long.
_USERSPACE = ("--disable-system", "-vnetdev_linux:console:err")
_ENDING_SECONDS = 5


def run_open_vswitch(folders: Folders, datapath: str) -> NoReturn:
    """With no `datapath`, it offers the kernel's if there is one. The agent takes what it offers.

    The database lies among the sockets: after a reboot, none of its ports would exist.
    """
    folder = folders.open_vswitch
    occupy(folder, "switch")
    os.environ.update(dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_SYSCONFDIR"), str(folder)))
    in_kernel = datapath != "userspace" and has_kernel_datapath()
    if datapath == "kernel" and not in_kernel:
        raise UnavailableError("the kernel has no openvswitch module; try --datapath userspace")
    for stale in (*folder.glob("*.pid"), *folder.glob("*.ctl")):
        stale.unlink()
    if not (folder / "conf.db").exists():
        run("ovsdb-tool", "create")
    elif run("ovsdb-tool", "needs-conversion").strip() == "yes":
        run("ovsdb-tool", "convert")
    with ExitStack() as started:
        database = _start(started, "ovsdb-server", f"--remote=punix:{folder}/db.sock")
        await_until(lambda: _database_lack(folder), "see its log above")
        run("ovs-vsctl", "--no-wait", "init")
        _start(started, "ovs-vswitchd", *() if in_kernel else _USERSPACE)
        ended, status = os.wait()
        name = "ovsdb-server" if ended == database else "ovs-vswitchd"
        raise SwitchError(f"{name} ended with status {os.waitstatus_to_exitcode(status)}")


def _start(started: ExitStack, program: str, *arguments: str) -> int:
    tied = require("setpriv"), "--pdeathsig=TERM"  # so that it ends even if we are killed
    command = [*tied, require(program), *_OPTIONS, *arguments]
    daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    started.callback(await_end, daemon, _ENDING_SECONDS)
    started.callback(daemon.terminate)
    return daemon.pid


def _database_lack(folder: Path) -> str:
    with suppress(SwitchError):
        ovsdb.transact(folder)
        return ""
    return "ovsdb-server does not answer"
