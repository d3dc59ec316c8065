"""A node's first process. It shuts the node off from the machine, then runs its daemons.

`python -m tests.kubernetes.rig.node_init namespaces NAME ADDRESS FOLDER IMAGES`, started by `Node`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.kubernetes.rig import cgroups, hub, programs
from tests.kubernetes.rig.hub import call
from tests.support.waiting import eventually

KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
"""A kubelet insists on these values, and no namespace keeps them from the rest of the machine."""
CNI_PROGRAMS = Path("/opt/cni/bin")
CNI_CONFIGURATION = Path("/etc/cni/net.d")
COMMAND = sys.executable, "-m", __spec__.name


def enter_namespaces(arguments: list[str]) -> None:
    """Start again, as the first process of new namespaces."""
    hub.require_inside()
    unshare = "unshare", *hub.NAMESPACES, *hub.NEW_INIT
    os.execvp("unshare", [*unshare, *COMMAND, "cgroups", *arguments])


def enter_cgroups(arguments: list[str]) -> None:
    """Move into new cgroups, and start again with those as the root."""
    for parent in hub.own_cgroups().values():
        cgroups.create(parent)
        if cgroups.is_v2():
            cgroups.hand_down(parent)
        cgroups.weigh(parent, processes=4)
        cgroups.create(own := parent / arguments[0])
        (own / "cgroup.procs").write_text("0")
    os.execvp("unshare", ["unshare", "--cgroup", *COMMAND, "run", *arguments])


def run(name: str, address: str, folder: Path, images: Path) -> int:
    call("hostname", name)
    _make_files_private(folder)
    _mount_own_cgroups()
    _shield_sysctls(folder)
    call("mount", "--make-rshared", "/")  # unshare made them private, so none reaches the hub
    print(flush=True)  # `Node` now plugs in eth0, and closes our input
    sys.stdin.read()
    call("ip", "link", "set", "lo", "up")
    call("ip", "link", "set", "eth0", "up")
    call("ip", "address", "add", f"{address}/24", "dev", "eth0")
    call("ip", "route", "add", "default", "via", hub.ADDRESS)  # which forwards nothing

    _spawn(folder, "containerd", f"--config={folder}/containerd.toml")
    eventually(Path("/run/containerd/containerd.sock").exists, 60)
    for archive in filter(None, [images, os.environ.get("IMAGE_ARCHIVE")]):
        load = ["ctr", "--namespace=k8s.io", "images", "import", archive]
        subprocess.run(load, check=True, stdout=sys.stderr)
    options = f"--config={folder}/kubelet.json", f"--kubeconfig={folder}/kubeconfig"
    kubelet = _spawn(folder, "kubelet", *options, f"--node-ip={address}")
    (folder / "kubelet.pid").write_text(str(kubelet.pid))
    return hub.reap_until(kubelet)


def _make_files_private(folder: Path) -> None:
    """Put in memory every folder that a node writes to, and make the root read-only."""
    plugins = shutil.copytree(programs.cni_plugins(), folder / "plugins", ignore=_unused_plugins)
    for path in ("etc", "opt"):
        upper, work = folder / path, folder / f"{path}.work"
        upper.mkdir()
        work.mkdir()
        layers = f"lowerdir=/{path},upperdir={upper},workdir={work}"
        call("mount", "-t", "overlay", "-o", layers, "overlay", f"/{path}")
    for path in ("/var/lib", "/var/log", CNI_PROGRAMS, CNI_CONFIGURATION):
        _mount_memory(Path(path))
    shutil.copytree(plugins, CNI_PROGRAMS, dirs_exist_ok=True)
    _mount_memory(run := folder / "run")
    (run / hub.FOLDER.name).mkdir()
    call("mount", "--bind", hub.FOLDER, run / hub.FOLDER.name)
    call("mount", "--no-mtab", "--move", run, "/run")
    call("mount", "-o", "remount,bind,ro", "/")


def _unused_plugins(_folder: str, names: list[str]) -> set[str]:
    return set(names) - set(programs.CNI_PLUGINS)


def _mount_memory(path: Path) -> None:
    path.mkdir(parents=True, exist_ok=True)
    call("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", path)


def _mount_own_cgroups() -> None:
    is_v2 = cgroups.is_v2()
    call("umount", "--recursive", "--lazy", "/sys")
    call("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    if is_v2:
        call("mount", "-t", "cgroup2", "cgroup2", cgroups.ROOT)
        _move_to_daemons(cgroups.ROOT)
        return
    _mount_memory(cgroups.ROOT)
    for controllers in hub.own_cgroups():
        (point := cgroups.mount_point(controllers)).mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        call("mount", "-t", "cgroup", "-o", options, "cgroup", point)
        _move_to_daemons(point)


def _move_to_daemons(root: Path) -> None:
    """As in systemd's `system.slice`, so that a hundred starting pods starve no running one."""
    cgroups.create(daemons := root / "daemons")
    (daemons / "cgroup.procs").write_text("0")


def _shield_sysctls(folder: Path) -> None:
    """Make the machine's sysctls read-only, and show the kubelet plain files with its values."""
    for group in Path("/proc/sys").iterdir():
        if group.name != "net":
            call("mount", "--bind", "-o", "ro", group, group)
    for name, value in KUBELET_SYSCTLS.items():
        (stand_in := folder / Path(name).name).write_text(f"{value}\n")
        call("mount", "--bind", stand_in, f"/proc/sys/{name}")


def _spawn(folder: Path, program: str, *arguments: str) -> subprocess.Popen:
    with (folder / f"{program}.log").open("a") as log:
        return subprocess.Popen([program, *arguments], stdout=log, stderr=log, cwd="/")


if __name__ == "__main__":
    step, *arguments = sys.argv[1:]
    if step == "namespaces":
        enter_namespaces(arguments)
    assert os.getpid() == 1, "a node runs only in namespaces of its own"
    if step == "cgroups":
        enter_cgroups(arguments)
    sys.exit(run(*arguments[:2], *map(Path, arguments[2:])))
