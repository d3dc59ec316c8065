"""A network namespace, a node's or a pod's: its programs, its routes and its `eth0`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext

from ryu_apps.node import kernel, programs
from ryu_apps.state.addresses import is_ipv6

DEVICE = "eth0"

_IPV6_SYSCTLS = {
    "ipv6/icmp/ratelimit": 0,
    "ipv6/conf/all/accept_dad": 0,
    f"ipv6/conf/{DEVICE}/accept_dad": 0,
    f"ipv6/conf/{DEVICE}/accept_ra": 0,
    f"ipv6/conf/{DEVICE}/disable_ipv6": 0,
}


class NetworkNamespace:
    """That of the calling thread, unless `entered` leads elsewhere."""

    routes: frozenset[str] = frozenset()

    def entered(self) -> AbstractContextManager[None]:
        return nullcontext()

    def run(self, *argv: str, text: str = "") -> str:
        with self.entered():
            return programs.run(*argv, stdin=text)

    def ip(self, commands: Iterable[str]) -> None:
        if batch := "".join(f"{command}\n" for command in commands):
            self.run("ip", "-force", "-batch", "-", text=batch)

    def set_sysctls(self, settings: dict[str, int]) -> None:
        with self.entered():
            kernel.set_sysctls(settings)

    def reroute(self, routes: Iterable[str]) -> list[str]:
        """The `ip` commands that lead from the routes that it has to these."""
        old, self.routes = self.routes, frozenset(routes)
        gone = [f"route delete {route}" for route in old - self.routes]
        return gone + [f"route replace {route}" for route in self.routes - old]

    def bring_up(self, addresses: Collection[str], routes: Iterable[str]) -> None:
        with self.entered():
            kernel.stop_checksum_offload(DEVICE)
        if any(is_ipv6(address) for address in addresses):
            self.set_sysctls(_IPV6_SYSCTLS)
        links = ["link set lo up", f"link set {DEVICE} up"]
        added = (f"address add {address} dev {DEVICE} noprefixroute" for address in addresses)
        self.ip([*links, *added, *self.reroute(routes)])
