"""Runs a command on the distribution's kernel, in a guest that has our files and no network."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ryu_apps.compute.drivers import image, machine, qemu
from ryu_apps.compute.images import image_folder
from ryu_apps.errors import UnavailableError
from ryu_apps.home import make_folder, search_path
from ryu_apps.node import programs

_KERNELS = ("linux-image-amd64", "linux-image-generic")
"""Debian's and Ubuntu's. The tiny guest's cloud kernel has no 9p."""
_DRIVERS = ("virtio_pci", "9pnet_virtio", "9p", "overlay")
_CMDLINE = "console=ttyS0 quiet panic=-1 mitigations=off"
_KVM = ("-accel", "kvm", "-cpu", "host")
_EMULATION = ("-accel", "tcg", "-icount", "shift=0")
"""The guest's clock counts instructions, so a slow or busy host stretches every wait alike."""

_SCRIPT = """
export PATH={path} LANG=C.UTF-8 TERM={terminal}
stty -onlcr
# Started in the first ten seconds, OVS 3.1.0 makes no handler threads and loses every upcall.
until [ "$(cut -d. -f1 /proc/uptime)" -gt 10 ]; do sleep 1; done
cd {folder} && modprobe openvswitch && {command}
echo $? >/dev/ttyS1
echo 0 >/proc/sys/kernel/printk
busybox poweroff -f
"""


def run(command: Sequence[str], folder: Path) -> int:
    """Its exit status. Its output is ours, and what it writes to files is lost."""
    with tempfile.TemporaryDirectory(prefix="ryushift-") as scratch:
        job = Path(scratch)
        unpacked = _unpacked_kernel()
        init = Path(__file__).with_name("init").read_bytes()
        image.make_bootable(job, unpacked, _DRIVERS, init)
        (job / "modules").symlink_to(unpacked / "lib/modules")
        script = _SCRIPT.format(
            path=shlex.quote(search_path()),
            terminal="linux" if sys.stdout.isatty() else "dumb",
            folder=shlex.quote(str(folder)),
            command=shlex.join(command),
        )
        (job / "script").write_text(script)
        options = [word for option in _options() for word in option]
        emulator = ["setpriv", "--pdeathsig", "KILL", programs.require(qemu.PROGRAM), *options]
        subprocess.run(emulator, cwd=job, stdin=subprocess.DEVNULL)
        status = job / "status"
        if not (status.exists() and status.read_text().strip()):
            raise UnavailableError("the guest ended before its command did")
        return int(status.read_text())


def _unpacked_kernel() -> Path:
    kept = image_folder("test-kernel")
    if not kept.exists():
        print(f"Unpacking the distribution's kernel into {kept}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=make_folder(kept.parent), prefix=".") as scratch:
            tree = Path(scratch, "tree")
            image.unpack(image.download(Path(scratch), _KERNELS), tree)
            if not (tree / "lib").exists():
                (tree / "lib").symlink_to("usr/lib")
            [release] = (tree / "lib/modules").iterdir()
            programs.run("depmod", "--basedir", str(tree), release.name)
            tree.rename(kept)
    return kept


def _options() -> Iterator[tuple[str, ...]]:
    yield "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"
    yield *(_KVM if machine.has_kvm() else _EMULATION), "-smp", "1", "-m", "3G"
    yield "-kernel", image.KERNEL, "-initrd", image.INITRD, "-append", _CMDLINE
    yield "-serial", "stdio", "-serial", "file:status"
    for tag, path in (("root", "/"), ("job", ".")):
        shared = f"local,path={path},mount_tag={tag}"
        yield "-virtfs", f"{shared},readonly=on,security_model=none,multidevs=remap"
