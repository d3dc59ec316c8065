"""A private etcd cluster on free loopback ports, for labs and tests."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from ryu_apps.errors import UnavailableError
from ryu_apps.loopback import LOOPBACK, reserve_port

_START_SECONDS = 60
_READY = b"ready to serve client requests"
# A random password needs no slow hash.
_OPTIONS = ("--auto-compaction-retention=5m", "--bcrypt-cost=4")


class LocalEtcd:
    """Keeps its data and logs in `folder`. As a context manager it starts, and at the end stops.

    `options` are more of etcd's own. With `tls` they must give the server's certificate.
    `launcher` goes before its command.
    """

    def __init__(
        self, folder: Path, members: int = 1, options: Sequence[str] = (), *, tls: bool = False,
        launcher: Sequence[str] = (),
    ) -> None:  # fmt: skip
        self._folder, self._options, self._tls, self._launcher = folder, options, tls, launcher
        self._ports = ExitStack()
        addresses = [f"{LOOPBACK}:{reserve_port(self._ports)}" for _ in range(2 * members)]
        self.addresses, self._peers = addresses[:members], addresses[members:]
        self.url = f"etcd{'s' * tls}://{','.join(self.addresses)}"
        """For `--store` or RYUSHIFT_STORE."""
        self.processes: dict[int, subprocess.Popen[bytes]] = {}

    def start(self) -> LocalEtcd:
        """Start the members that are not running, and return once they all serve."""
        if not shutil.which("etcd"):
            raise UnavailableError(
                "several controllers need etcd; on Debian or Ubuntu: sudo apt install etcd-server"
            )
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        stopped = [member for member in range(len(self._peers)) if member not in self.processes]
        for member in stopped:
            self._spawn(member)
        deadline = time.monotonic() + _START_SECONDS
        for member in stopped:
            while _READY not in (said := self._log(member).read_bytes()):
                if self.processes[member].poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    raise UnavailableError(
                        f"etcd did not start:\n{said[-2000:].decode(errors='replace')}"
                    )
                time.sleep(0.02)
        return self

    def protect(self) -> dict[str, str]:
        """Shut this machine's other users out. Returns what a controller's environment needs."""
        from ryu_apps.state.store.gateway import Gateway  # slow to import

        password = os.urandom(24).hex()
        with closing(Gateway(self.url, user="")) as etcd:
            etcd.administer("auth/user/add", name="root", password=password)
            etcd.administer("auth/user/grant", user="root", role="root")
            etcd.administer("auth/enable")
        return {"RYUSHIFT_ETCD_USER": "root", "RYUSHIFT_ETCD_PASSWORD": password}

    def kill(self, *members: int) -> None:
        """`kill -9` the members given, or all. Their data stays."""
        for member in members or list(self.processes):
            process = self.processes.pop(member)
            process.kill()
            process.wait()

    def __enter__(self) -> LocalEtcd:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._ports.close()

    def _log(self, member: int) -> Path:
        return self._folder / f"etcd-{member}.log"

    def _spawn(self, member: int) -> None:
        clients = f"http{'s' * self._tls}://{self.addresses[member]}"
        peers = f"http://{self._peers[member]}"
        everyone = ",".join(f"etcd-{at}=http://{peer}" for at, peer in enumerate(self._peers))
        command = [
            *self._launcher,
            *("etcd", f"--name=etcd-{member}", f"--data-dir={self._folder}/etcd-{member}"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            *(f"--initial-cluster={everyone}", *_OPTIONS, *self._options),
        ]
        # etcd refuses a setting that is both in its environment and on its command line.
        settings = {name: value for name, value in os.environ.items() if name[:5] != "ETCD_"}
        with self._log(member).open("wb") as log:
            self.processes[member] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=settings
            )
