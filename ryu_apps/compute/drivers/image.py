"""Builds the tiny guest from the distribution's kernel and busybox, installing neither."""

from __future__ import annotations

import hashlib
import lzma
import platform
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from ryu_apps.errors import InvalidError, UnavailableError
from ryu_apps.home import hand_over, make_folder
from ryu_apps.node.programs import run
from ryu_apps.processes import LONG_SECONDS

KERNEL, INITRD, ROOT, ORIGIN = "kernel", "initrd", "root", "packages"
"""What an image's folder holds. `root` is the tree that root disks are filled with."""

_RECIPE = "recipe"
_ETC = ("inittab", "rc", "lease", "greet")
_KERNELS = ("linux-image-cloud-amd64", "linux-image-virtual")
"""Debian's and Ubuntu's."""
_KERNEL_PART = re.compile(r"^\s*Depends: (linux-(?:image|binary|modules)-\d\S+)$", re.MULTILINE)
_DRIVERS = ("virtio_pci", "virtio_blk", "virtio_net", "ext4", "isofs", "af_packet")


def build(image: Path, packages: Sequence[Path] = ()) -> None:
    """Make or replace the folder `image`, from these .deb files or else from apt's."""
    if platform.machine() != "x86_64":
        raise UnavailableError(f"the tiny guest needs an x86-64 machine, not {platform.machine()}")
    with tempfile.TemporaryDirectory(dir=make_folder(image.parent), prefix=".") as scratch:
        work = Path(scratch)
        unpacked, built = work / "unpacked", work / "built"
        packages = packages or download(work, _KERNELS)
        unpack(packages, unpacked)
        built.mkdir()
        make_bootable(built, unpacked, _DRIVERS, _script("init"))
        _lay_out(built / ROOT, _busybox(unpacked), {f"etc/{name}": _script(name) for name in _ETC})
        (built / _RECIPE).write_text(_recipe())
        (built / ORIGIN).write_text("".join(f"{_describe(package)}\n" for package in packages))
        for path in (built, *built.rglob("*")):
            hand_over(path)
        if image.exists():
            image.rename(work / "replaced")
        built.rename(image)


def is_current(image: Path) -> bool:
    """Whether it is built, and with this release's scripts."""
    return (image / _RECIPE).exists() and (image / _RECIPE).read_text() == _recipe()


def _recipe() -> str:
    return hashlib.sha256(b"".join(map(_script, ["init", *_ETC]))).hexdigest()


def _script(name: str) -> bytes:
    return (files(__package__) / "tiny" / name).read_bytes()


def download(folder: Path, kernels: Sequence[str]) -> list[Path]:
    """The .deb files of busybox, and of whichever of these kernels apt knows."""
    if not (kernel := sorted(_parts_of(kernels))):
        raise UnavailableError(
            f"apt knows neither {' nor '.join(kernels)}; run `sudo apt-get update`, "
            "or name the .deb files of a kernel and of busybox-static"
        )
    run(
        "apt-get",
        "--quiet=2",
        "download",
        "busybox-static",
        *kernel,
        folder=folder,
        seconds=LONG_SECONDS,
    )
    return sorted(folder.glob("*.deb"))


def unpack(packages: Iterable[Path], tree: Path) -> None:
    for package in packages:
        run("dpkg-deb", "--extract", str(package.absolute()), str(tree), seconds=LONG_SECONDS)


def make_bootable(image: Path, unpacked: Path, drivers: Iterable[str], init: bytes) -> None:
    """Write a kernel and an initrd, whose script `init` finds the drivers in order in /modules."""
    busybox = _busybox(unpacked)
    shutil.copyfile(_only(unpacked, "vmlinuz*", "kernel"), image / KERNEL)
    with tempfile.TemporaryDirectory(dir=image) as scratch:
        tree = Path(scratch)
        _lay_out(tree, busybox, {"init": init})
        (tree / "modules").mkdir()
        for number, (name, code) in enumerate(_modules(unpacked, drivers).items()):
            (tree / f"modules/{number:02}-{name}.ko").write_bytes(code)
        listing = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
        archive = ("cpio", "-o", "-H", "newc", "-R", "0:0", "-F", str(image / INITRD))
        run(str(busybox), *archive, stdin=listing, folder=tree)


def _parts_of(packages: Iterable[str]) -> set[str]:
    """The versioned kernel packages that these depend on. A pattern may match nothing."""
    known = run("apt-cache", "search", "--names-only", f"^({'|'.join(map(re.escape, packages))})$")
    if not known:
        return set()
    parts = set(_KERNEL_PART.findall(run("apt-cache", "depends", known.split()[0])))
    return parts.union(*(_parts_of([part]) for part in parts))


def _describe(package: Path) -> str:
    return run("dpkg-deb", "--show", "--showformat=${Package} ${Version}", str(package.absolute()))


def _only(tree: Path, pattern: str, what: str) -> Path:
    found = [path for path in tree.rglob(pattern) if path.is_file() and not path.is_symlink()]
    if len(found) != 1:
        raise InvalidError(f"the packages must hold one {what}, and hold {len(found)}")
    return found[0]


def _busybox(tree: Path) -> Path:
    return _only(tree, "bin/busybox", "busybox")


def _modules(tree: Path, drivers: Iterable[str]) -> dict[str, bytes]:
    """The drivers that are not built in, each after those that it needs."""
    paths = {path.name.split(".")[0].replace("-", "_"): path for path in tree.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in paths and name not in ordered:
            code = _unpacked(paths[name])
            for needed in (
                b",".join(re.findall(rb"\0depends=([\w,-]*)\0", code)).decode().split(",")
            ):
                add(needed.replace("-", "_"))
            ordered[name] = code

    for driver in drivers:
        add(driver)
    return ordered


def _unpacked(module: Path) -> bytes:
    if module.suffix == ".zst":
        run("zstd", "--decompress", "--quiet", str(module))
        return module.with_suffix("").read_bytes()
    return lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()


def _lay_out(tree: Path, busybox: Path, scripts: Mapping[str, bytes]) -> None:
    for folder in ("bin", "dev", "etc", "mnt", "proc", "root", "run", "sys", "tmp"):
        (tree / folder).mkdir(parents=True)
    shutil.copy(busybox, tree / "bin/busybox")
    for applet in set(run(str(busybox), "--list").split()) - {"busybox"}:
        (tree / "bin" / applet).symlink_to("busybox")
    for name, script in scripts.items():
        (tree / name).write_bytes(script)
        (tree / name).chmod(0o755)
