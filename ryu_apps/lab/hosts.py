"""Pods, logical ports and external hosts, as Mininet hosts."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import DEVNULL

from mininet.node import Host, Node

from ryu_apps.errors import UnavailableError
from ryu_apps.node import kernel
from ryu_apps.node.network import NetworkNamespace
from ryu_apps.node.programs import as_calling_user
from ryu_apps.processes import finish

UNDERLAY_MTU = 1500
RESOLV_CONF = "/etc/resolv.conf"
NO_RESOLVER = "nameserver 127.0.0.1\n"
SHARED = Path("/run/lab")
"""The lab's folder, as it appears inside."""
NODE_FOLDERS = Path("/run/nodes")
"""Its folder `nodes`, by a way that libvirt, which gives up root's powers, may take under sudo."""

_SYSCTLS = {
    "ipv6/conf/default/disable_ipv6": 1,
    # A new namespace inherits these from the host.
    "ipv4/ip_forward": 0,
    "ipv4/conf/all/rp_filter": 0,
    "ipv4/conf/default/rp_filter": 0,
    "ipv4/icmp_echo_ignore_broadcasts": 0,
    # Refusals are not rationed, so that none is taken for a drop.
    "ipv4/icmp_ratemask": 6160,
}


class Namespaced(NetworkNamespace, Node):  # type: ignore[misc]
    """A Mininet node that takes argument lists, so that no manifest's text meets a shell."""

    _resolv_conf = ""

    def startShell(self, mnopts: str = "-d") -> None:
        # Mininet's -c closes every possible descriptor, one call each; ours close on exec.
        super().startShell(mnopts)
        with self.entered():
            groups = f"0 {kernel.last_group()}"
            kernel.set_sysctls({**_SYSCTLS, "ipv4/ping_group_range": groups})

    def entered(self) -> AbstractContextManager[None]:
        return kernel.network_of(self.pid)

    def run(self, *argv: str, text: str = "") -> str:
        command = ["mnexec", "-a", str(self.pid), *argv]
        done = finish(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise UnavailableError(f"{argv[0]} failed on {self.name}: {done.stderr.strip()}")
        return str(done.stdout)

    def resolve_by(self, resolv_conf: str) -> None:
        if resolv_conf != self._resolv_conf and Path(RESOLV_CONF).exists():
            own = Path(f"/run/resolv.{self.pid}.conf")
            own.write_text(resolv_conf)
            if not self._resolv_conf:
                self.run("mount", "--no-mtab", "--bind", str(own), RESOLV_CONF)
            self._resolv_conf = resolv_conf


class LabHost(Namespaced, Host):  # type: ignore[misc]
    offer: object = None
    """What DHCP had to tell it when it last asked."""

    def call(self, *argv: str) -> None:
        """Run a program that may leave others behind. Their output goes to the lab's folder."""
        with (SHARED / f"{self.name.replace('/', '_')[:240]}.out").open("ab") as output:
            command = ["mnexec", "-da", str(self.pid), *argv]
            finish(command, stdin=DEVNULL, stdout=output, stderr=output)

    def start_command(self, command: str, directory: str) -> None:
        """Run a host's own command. It may be a stranger's, so sudo does not reach it."""
        # The first shell leaves at once, so that the lab's first process reaps the second.
        script = 'cd "$1" 2>/dev/null; sh -c "$2" &'
        self.call(*as_calling_user(), "sh", "-c", script, "sh", directory, command)
