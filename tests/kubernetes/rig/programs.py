"""Finds the programs that a cluster is made of, and fetches missing ones into .venv/kubernetes."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ryu_apps.errors import UnavailableError

CHECKOUT = Path(__file__).resolve().parents[3]
FETCHED = CHECKOUT / ".venv/kubernetes"
CONDA = FETCHED / "conda"
DEBIAN = FETCHED / "debian"
FOLDERS = CONDA / "bin", DEBIAN / "usr/bin", DEBIAN / "usr/sbin"

VERSION = "1.34"
"""Later kubelets refuse cgroup v1, and Debian's containerd."""
KUBERNETES = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")
CNI_PLUGINS = ("loopback", "bridge", "host-local")
FROM_THE_MACHINE = ("etcd", "openssl", "unshare", "nsenter", "setpriv", "ip", "nft", "conntrack")


def search_path() -> str:
    """PATH, with what was fetched before it."""
    fetched = [Path(sys.executable).parent, *FOLDERS]
    return os.pathsep.join([*map(str, fetched), os.environ["PATH"], "/usr/sbin", "/sbin"])


def find(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def cni_plugins() -> Path | None:
    """The folder of CNI's reference plugins."""
    folders = DEBIAN / "usr/lib/cni", Path("/usr/lib/cni"), Path("/opt/cni/bin")
    return next((f for f in folders if all((f / name).exists() for name in CNI_PLUGINS)), None)


def static_busybox() -> Path | None:
    found = [Path(path) for path in (DEBIAN / "bin/busybox", find("busybox")) if path]
    return next((p for p in found if p.exists() and "=>" not in _output("ldd", p)), None)


def missing() -> list[str]:
    """What is needed and not at hand."""
    kubernetes = [] if _has_kubernetes() else [f"Kubernetes {VERSION}"]
    return [*kubernetes, *_missing_packages(), *(p for p in FROM_THE_MACHINE if not find(p))]


def fetch() -> None:
    if not _has_kubernetes():
        _fetch_kubernetes()
    if packages := _missing_packages():
        _unpack(packages)
    if lacking := missing():
        raise UnavailableError(f"install these, and put them on PATH: {', '.join(lacking)}")


def _output(*command) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout


def _has_kubernetes() -> bool:
    def is_usable(name):
        asking = ["version", "--client"] if name == "kubectl" else ["--version"]
        program = find(name)
        return program and re.search(rf"\bv{re.escape(VERSION)}\.", _output(program, *asking))

    return all(map(is_usable, KUBERNETES))


def _missing_packages() -> list[str]:
    found = {
        "containerd": all(map(find, ["containerd", "containerd-shim-runc-v2", "ctr"])),
        "runc": find("runc"),
        "containernetworking-plugins": cni_plugins(),
        "busybox-static": static_busybox(),
    }
    return [package for package, is_there in found.items() if not is_there]


def _fetch_kubernetes() -> None:
    if not shutil.which("micromamba"):
        raise UnavailableError(
            f"this needs Kubernetes {VERSION}. Put {', '.join(KUBERNETES)} on PATH (they are in "
            "the server archive of each release), or install micromamba, which then fetches them."
        )
    print(f"Installing into .venv/kubernetes with micromamba: Kubernetes {VERSION}", flush=True)
    packages = f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}"
    create = ["micromamba", "create", "-q", "-y", "-p", CONDA, "-c", "conda-forge", *packages]
    if subprocess.run(create).returncode:
        raise UnavailableError(f"micromamba could not fetch Kubernetes {VERSION}")


def _unpack(packages: list[str]) -> None:
    """They are not installed, since that would start containerd as a service of the machine."""
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        raise UnavailableError(f"install your distribution's counterparts of Debian's {names}")
    print(f"Unpacking into .venv/kubernetes with apt-get and dpkg: {names}", flush=True)
    DEBIAN.mkdir(parents=True, exist_ok=True)
    subprocess.run(["apt-get", "update", "-qq"])
    with tempfile.TemporaryDirectory() as folder:
        download = ["apt-get", "download", "-qq", *packages]
        done = subprocess.run(download, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise UnavailableError(done.stderr.strip())
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, DEBIAN], check=True)
