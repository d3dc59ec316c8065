"""The real `ryu-manager`, on free loopback ports, with a home of its own."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from ryu_apps.api.client import Client
from ryu_apps.errors import UnavailableError
from ryu_apps.loopback import reserve_port

RYU_MANAGER = (str(Path(sys.executable).with_name("ryu-manager")), "ryu_apps.controller")
START_SECONDS = 60


class Controller:
    """As a context manager it starts, and at the end stops and removes its home.

    `args` are more of Ryu's options or apps; `command` stands in for `ryu-manager APP`.
    """

    def __init__(
        self,
        *files: str | Path,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        command: Sequence[str] = RYU_MANAGER,
    ) -> None:
        self.files, self.args, self.command = files, args, command
        self._folder = tempfile.TemporaryDirectory(prefix="ryushift-")
        self.home = Path(self._folder.name)
        self._ports = ExitStack()
        self.openflow_port, self.api_port = reserve_port(self._ports), reserve_port(self._ports)
        self.url = f"http://127.0.0.1:{self.api_port}"
        self.target = f"tcp:127.0.0.1:{self.openflow_port}"
        """For `ovs-vsctl set-controller`."""
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("RYUSHIFT_")}
        self.env = {**inherited, "RYUSHIFT_HOME": str(self.home), "RYUSHIFT_URL": self.url}
        """Also what a `ryushift` command needs to find this controller and its token."""
        # Names in egress policies go to a socket that never answers, not to the machine's DNS.
        self._resolver = socket.socket(type=socket.SOCK_DGRAM)
        self._resolver.bind(("127.0.0.1", 0))
        self.env["RYUSHIFT_DNS"] = "{}:{}".format(*self._resolver.getsockname())
        self.env.update(env or {})
        self.api = Client(self.url)
        self.process: subprocess.Popen | None = None
        self._output = self.home / "output.log"

    @property
    def log(self) -> str:
        return self._output.read_text(errors="replace")

    def start(self) -> Controller:
        """Returns once REST answers. After `kill`, it carries on with the same ports and store."""
        ports = [f"--ofp-tcp-listen-port={self.openflow_port}", f"--wsapi-port={self.api_port}"]
        topology = {"RYUSHIFT_TOPOLOGY": os.pathsep.join(map(str, self.files))}
        with self._output.open("ab") as output:
            self.process = subprocess.Popen(
                [*self.command, *ports, *self.args],
                env=self.env | topology if self.files else self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise AssertionError(f"the controller did not start:\n{self.log}")
            time.sleep(0.02)
        return self

    def kill(self) -> None:
        """`kill -9`"""
        if self.process:
            self.process.kill()
            self.process.wait()
        self.api.close()

    def restart(self) -> None:
        self.kill()
        self.start()

    def __enter__(self) -> Controller:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._ports.close()
        self._resolver.close()
        self._folder.cleanup()

    def _answers(self) -> bool:
        token = self.home / "token"
        written = token.read_text().strip() if token.exists() else None
        self.api.token = self.env.get("RYUSHIFT_TOKEN", written)
        try:
            return bool(self.api.token and self.api.get("/healthz"))
        except UnavailableError:
            return False
