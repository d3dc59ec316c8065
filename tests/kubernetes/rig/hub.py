"""The hub: private namespaces with no route out, in which the clusters and their tests run.

It has a bridge for nodes, and keeps its files in memory. When its command ends, the kernel ends
every process in it, and frees all of that. Any number of hubs can run side by side.
"""

import json
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

from ryu_apps.errors import UnavailableError
from tests.kubernetes.rig import cgroups, programs

BRIDGE = "hub"
ADDRESS = "192.168.50.1"
FOLDER = Path("/run/hub")
NAMESPACES = ("--net", "--mount", "--uts", "--ipc", "--pid")
NEW_INIT = ("--fork", "--kill-child", "--mount-proc")
ENDING_WITH_US = ("setpriv", "--pdeathsig", "KILL")


def new_name() -> str:
    return f"ryushift-{secrets.token_hex(4)}"


def run(command: list[str], name: str) -> int:
    """Run a command in a new hub, and return its exit status once nothing of the hub is left."""
    if os.geteuid():
        raise UnavailableError("a kubelet needs root: run this with sudo")
    own = {controllers: str(parent / name) for controllers, parent in cgroups.parents().items()}
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= {"PATH": programs.search_path(), "HUB_CGROUPS": json.dumps(own)}
    environment["HUB_OUTSIDE"] = _network_namespace()
    sweep = [sys.executable, "-I", cgroups.__file__, *own.values()]
    unshare = [*ENDING_WITH_US, "unshare", *NAMESPACES, *NEW_INIT]
    init = [sys.executable, "-m", __spec__.name, *command]
    # Ctrl-C reaches the command too, which ends in its own way.
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with subprocess.Popen(sweep, stdin=subprocess.PIPE, start_new_session=True):
            return subprocess.call([*unshare, *init], env=environment, cwd=programs.CHECKOUT)
    finally:
        signal.signal(signal.SIGINT, previous)


def is_inside() -> bool:
    return os.environ.get("HUB_INSIDE") == _network_namespace()


def require_inside() -> None:
    if not is_inside():
        raise UnavailableError("a cluster runs only in private namespaces: use ./run kubernetes")


def own_cgroups() -> dict[str, Path]:
    """The cgroups that are removed with this hub, by hierarchy. Its first node makes them."""
    return {names: Path(path) for names, path in json.loads(os.environ["HUB_CGROUPS"]).items()}


def call(*command) -> None:
    subprocess.run(command, check=True)


def reap_until(process: subprocess.Popen) -> int:
    """Collect orphans, as the first process of a namespace must, until `process` ends."""
    while True:
        pid, status = os.wait()
        if pid == process.pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code


def _network_namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())


def _init(command: list[str]) -> int:
    assert os.getpid() == 1
    assert _network_namespace() != os.environ["HUB_OUTSIDE"]
    signal.signal(signal.SIGINT, lambda *_: None)
    call("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    (FOLDER / "tmp").mkdir(parents=True)
    call("ip", "link", "set", "lo", "up")
    # Without an address of its own, a bridge's changes as ports come and go.
    call("ip", "link", "add", BRIDGE, "up", "address", "02:00:00:00:50:01", "type", "bridge")
    call("ip", "address", "add", f"{ADDRESS}/24", "dev", BRIDGE)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("0")
    os.environ.pop("KUBECONFIG", None)
    os.environ["HUB_INSIDE"] = _network_namespace()
    os.environ["TMPDIR"] = str(FOLDER / "tmp")
    os.environ["KUBECACHEDIR"] = str(FOLDER / "kubectl")
    return reap_until(subprocess.Popen(command))


if __name__ == "__main__":
    sys.exit(_init(sys.argv[1:]))
