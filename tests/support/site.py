"""Machines on one Ethernet, in private namespaces with no route out, set up as the docs say."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from ryu_apps.home import search_path
from ryu_apps.lab import machine
from tests.support.controller import RYU_MANAGER
from tests.support.lab import ROOT
from tests.support.waiting import eventually

URL, TOKEN = "https://192.0.2.100:8080", "a-token-for-the-site"

_SITE = """set -e
mount -t tmpfs run /run
mount -t sysfs sysfs /sys
ip link set lo up
ip link add name wire up type bridge
ip address add 192.0.2.100/24 dev wire
ip link set wire address 02:00:00:00:00:64
echo ready
read -r end"""
_PLUG = """set -e
ip netns add "$1"
ip link add name "$1" master wire up type veth peer name enp1s0 netns "$1"
ip -n "$1" link set lo up
ip -n "$1" link set enp1s0 up"""
_DAEMON = ("--pidfile", "--detach", "--log-file", "-vsyslog:off")


def documented(words: str) -> str:
    """The block of commands in docs/operations.md that has these words."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)
    return next(block for block in blocks if words in block)


class Shell:
    def __init__(self, prefix: list[str], env: dict[str, str]) -> None:
        self.prefix, self.env = prefix, env

    def attempt(self, *argv, input="", **env) -> subprocess.CompletedProcess:
        command = [*self.prefix, *map(str, argv)]
        return subprocess.run(
            command, input=input, env=self.env | env, capture_output=True, text=True
        )

    def __call__(self, *argv, status=0, **options) -> str:
        """What it prints or, if it is to fail, its complaint."""
        done = self.attempt(*argv, **options)
        assert done.returncode == status, f"{argv}: {done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr
        return done.stderr if status else done.stdout

    def start(self, *argv, log: Path, **env) -> subprocess.Popen:
        with log.open("ab") as output:
            command = [*self.prefix, *map(str, argv)]
            return subprocess.Popen(
                command, env=self.env | env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    def within(self, netns: str, **env) -> "Shell":
        return Shell([*self.prefix, "nsenter", f"--net=/run/netns/{netns}"], self.env | env)


class Site(Shell):
    """It is the controller's machine too. All that runs in it ends with it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log = folder, folder / "controller.log"
        self.children: list[subprocess.Popen] = []
        path = os.pathsep.join([str(Path(sys.executable).parent), search_path()])
        env = {"PATH": path, "RYUSHIFT_TOKEN": TOKEN, "RYUSHIFT_HOME": str(folder / "controller")}
        self._holder = subprocess.Popen(
            machine.private("bash", "-c", _SITE), env=env, stdin=-1, stdout=-1, text=True
        )
        assert self._holder.stdout.readline() == "ready\n"
        its = f"/proc/{self._holder.pid}/ns"
        user = [f"--user={its}/user", "--preserve-credentials"] if os.geteuid() else []
        spaces = [f"--net={its}/net", f"--mount={its}/mnt", f"--pid={its}/pid_for_children"]
        super().__init__(["nsenter", *user, *spaces, "env", f"--chdir={folder}"], env)

    def start_controller(self) -> None:
        """With the documented certificates and options, on the real `ryu-manager`."""
        self("sh", "-ec", documented("openssl req"))
        options = documented("--ctl-cert").replace("\\\n", "").split()[2:]
        self.children.append(self.start(*RYU_MANAGER, *options, log=self.log))
        eventually(lambda: self.rest("/healthz")[0] == 200 or self.children[-1].poll(), 60)
        assert self.children[-1].poll() is None, self.log.read_text()

    def rest(self, path: str, *options: str, token: str = TOKEN, body: str = ""):
        """The status and the text of a reply; 0 if there was none."""
        sent = ["--data-binary", body] * bool(body) + ["--oauth2-bearer", token] * bool(token)
        curl = ["curl", "-s", "--cacert", "ca.crt", "-w", "%{http_code}", *sent, *options]
        reply = self.attempt(*curl, URL + path).stdout
        return int(reply[-3:]), reply[:-3]

    def get(self, path: str):
        return json.loads(self.rest(path)[1])

    def apply(self, manifests: str) -> None:
        status, reply = self.rest("/v1/apply?wait=true", body=manifests)
        assert status == 200, reply

    def host(self, name: str, *addresses: str) -> "Host":
        self("sh", "-c", _PLUG, "sh", name)
        return Host(self, name, addresses)

    def __enter__(self) -> "Site":
        return self

    def __exit__(self, *_: object) -> None:
        self._holder.communicate("\n")
        for child in self.children:
            child.wait()


class Host(Shell):
    """A machine with Open vSwitch running, as its package leaves it."""

    def __init__(self, site: Site, name: str, addresses: tuple[str, ...]) -> None:
        self.name, self.home, ovs = name, site.folder / name, f"/run/{name}"
        places = dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR"), ovs)
        inside = site.within(name, RYUSHIFT_HOME=str(self.home), **places)
        super().__init__(inside.prefix, inside.env)
        for address in addresses:
            self("ip", "address", "add", f"{address}/24", "dev", "enp1s0")
        self("sh", "-c", 'mkdir "$OVS_RUNDIR" && ovsdb-tool create')
        self("ovsdb-server", f"--remote=punix:{ovs}/db.sock", *_DAEMON)
        self("ovs-vsctl", "--no-wait", "init")
        self.start_switch()

    def start_switch(self) -> None:
        self("ovs-vswitchd", *_DAEMON)

    def kill(self, pid_file: str | Path) -> None:
        """`kill -9`. A relative path is in Open vSwitch's folder."""
        pid = self("cat", Path(self.env["OVS_RUNDIR"], pid_file)).strip()
        self("sh", "-c", 'kill -9 "$1"', "sh", pid)
        eventually(lambda: self.attempt("test", "-e", f"/proc/{pid}").returncode)

    def node(self, *argv, **options) -> str:
        return self("ryushift", "node", *argv, **options)

    def join(self, *argv, certificate: str = "", **options) -> str:
        own = certificate or self.name
        files = "--cacert", "ca.crt", "--cert", f"{own}.crt", "--key", f"{own}.key"
        return self.node("join", URL, *files, *argv, **options)

    def state(self) -> str:
        """All that a node changes."""
        return self("sh", "-c", _STATE)


_STATE = """set -e
ip link; ip -4 address; ip -4 route show table all; nft list ruleset; ss -Hlntu
ovs-vsctl show; ovs-vsctl get-ssl
grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward
find "$RYUSHIFT_HOME" -mindepth 1 2>/dev/null || true"""
