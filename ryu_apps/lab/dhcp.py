"""A real DHCP client for a lab host: BusyBox's."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from pathlib import Path

from ryu_apps.lab.hosts import RESOLV_CONF, LabHost
from ryu_apps.node import programs
from ryu_apps.node.network import DEVICE

_SCRIPT = Path("/run/udhcpc.sh")
_TAKE_LEASE = f"""#!/bin/sh
case $1 in
deconfig) ip -4 address flush dev "$interface" ;;
bound | renew)
    ip address replace "$ip/$mask" dev "$interface"
    if [ "$mtu" ]; then ip link set "$interface" mtu "$mtu"; fi
    if [ "$router" ]; then ip route replace default via "${{router%% *}}"; fi
    if [ -e {RESOLV_CONF} ]; then printf 'nameserver %s\\n' ${{dns:-127.0.0.1}} > {RESOLV_CONF}; fi
esac
"""
_TRIES = 15
"""A second apart. After them it goes on trying in the background."""


def install_script() -> None:
    _SCRIPT.write_text(_TAKE_LEASE)
    _SCRIPT.chmod(0o755)


def restart_client(host: LabHost, answer_expected: bool) -> None:
    """Returns once the host has a lease, or has asked in vain."""
    client, pid_file = programs.require("busybox"), Path(f"/run/udhcpc.{host.pid}.pid")
    with suppress(OSError, ValueError):
        os.kill(int(pid_file.read_text()), signal.SIGKILL)
    files = ("-s", str(_SCRIPT), "-p", str(pid_file))
    patience = ("-t", str(_TRIES if answer_expected else 1), "-T", "1", "-A", "3", "-b")
    host.call(client, "udhcpc", "-i", DEVICE, "-O", "mtu", *files, *patience)
