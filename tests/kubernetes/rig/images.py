"""Assembles container images from this machine's files, since no registry need be in reach.

RYUSHIFT holds what the Containerfile installs, with the checkout's code as it is now.
"""

import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.kubernetes.rig import programs

RYUSHIFT = "localhost/ryushift:test"
BUSYBOX = "localhost/busybox:test"
"""Left to its own command it only waits, so it is also each pod's pause container."""
PYTHON = "localhost/python:test"
"""Busybox and Python, with the scripts of `in_pods` as commands."""

PROGRAMS = {
    "openvswitch-switch": "ovs-vswitchd ovsdb-server ovsdb-tool ovsdb-client ovs-vsctl ovs-appctl"
    " ovs-ofctl",
    "nftables": "nft",
    "iproute2": "ip tc genl",
    "conntrack": "conntrack",
    "util-linux": "nsenter unshare setpriv",
    "coreutils": "cat env ls sleep",
    "dash": "sh",
}
"""By the Debian package that the Containerfile, or its base, installs."""
_DATA = "/usr/share/openvswitch/vswitch.ovsschema", "/etc/protocols", "/etc/services"
_VENV = Path("/opt/ryushift")
_NOT_NEEDED = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "ensurepip"}
_NEVER_IMPORTED = "../", "kubernetes/aio/"

Layer = dict[Path, Path | bytes | str]
"""For each path in the image: a file to copy, the content of a program, or a link's target."""


def write_archive(path: Path) -> None:
    """Write all three images, in the format of `docker save`."""
    with tarfile.open(path, "w") as archive:

        def add(content: bytes) -> str:
            digest = hashlib.sha256(content).hexdigest()
            _add_bytes(archive, digest, content)
            return digest

        busybox, python, ryushift, scripts = (
            add(_packed(layer())) for layer in (_busybox, _python, _ryushift, _scripts)
        )
        images = [
            (BUSYBOX, [busybox], ["sleep", "2147483647"]),
            (PYTHON, [python, busybox, scripts], ["python3"]),
            (RYUSHIFT, [python, ryushift], ["ryushift"]),
        ]
        manifest = [
            {"RepoTags": [name], "Layers": layers, "Config": add(_config(layers, command))}
            for name, layers, command in images
        ]
        _add_bytes(archive, "manifest.json", json.dumps(manifest).encode())


def _config(layers: list[str], command: list[str]) -> bytes:
    machine = platform.machine()
    config = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "config": {"Cmd": command, "Env": [f"PATH={_VENV}/bin:/usr/bin:/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{layer}" for layer in layers]},
    }
    return json.dumps(config).encode()


def _busybox() -> Layer:
    busybox = programs.static_busybox()
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    return {Path("/bin", name): "busybox" for name in applets} | {Path("/bin/busybox"): busybox}


def _python() -> Layer:
    """The interpreter and its library, where this machine has them, and an empty environment."""
    interpreter, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    parts = [p for p in library.iterdir() if p.name not in _NOT_NEEDED and "config-" not in p.name]
    files = [file for part in parts for file in _files(part) if ".opt-" not in file.name]
    layer = {file: file for file in [interpreter, *files]}
    return layer | {
        **_libraries(layer),
        _VENV / "bin/python3": str(interpreter),
        _VENV / "pyvenv.cfg": f"home = {interpreter.parent}\n".encode(),
    }


def _ryushift() -> Layer:
    site = Path(sysconfig.get_path("purelib", vars={"base": _VENV}, scheme="posix_prefix"))
    layer: Layer = {Path(path): Path(path) for path in _DATA if Path(path).exists()}
    for name in " ".join(PROGRAMS.values()).split():
        layer[Path("/usr/bin", name)] = Path(programs.find(name))
    for distribution in _dependencies("ryushift[ryu,kubernetes]"):
        for file in distribution.files:
            if not str(file).startswith(_NEVER_IMPORTED) and (source := file.locate()).exists():
                layer[site / file] = source
    for file in [*_files(programs.CHECKOUT / "ryu_apps"), programs.CHECKOUT / "ryushift.pth"]:
        layer[site / file.relative_to(programs.CHECKOUT)] = file
    for name in ("ryushift", "ryu-manager"):
        _, script = Path(programs.find(name)).read_text().split("\n", 1)
        layer[_VENV / "bin" / name] = f"#!{_VENV}/bin/python3\n{script}".encode()
    return layer | _libraries(layer) | {Path("/bin/sh"): "/usr/bin/sh", Path("/var/run"): "/run"}


def _scripts() -> Layer:
    first_line = f"#!{_VENV}/bin/python3 -IS\n".encode()
    scripts = Path(__file__).with_name("in_pods").glob("*.py")
    return {_VENV / "bin" / script.stem: first_line + script.read_bytes() for script in scripts}


def _dependencies(project: str) -> list[metadata.Distribution]:
    """All that a project needs, directly or not."""
    wanted, seen, found = [Requirement(project)], set(), {}
    while wanted:
        requirement = wanted.pop()
        distribution = metadata.distribution(requirement.name)
        found[distribution.name] = distribution
        for extra in {"", *requirement.extras}:
            if (distribution.name, extra) not in seen:
                seen.add((distribution.name, extra))
                needs = map(Requirement, distribution.requires or ())
                wanted += [n for n in needs if not n.marker or n.marker.evaluate({"extra": extra})]
    del found[Requirement(project).name]
    return list(found.values())


def _files(path: Path) -> Iterator[Path]:
    return (each for each in [path, *path.rglob("*")] if each.is_file())


def _libraries(layer: Layer) -> Layer:
    """The shared libraries that a layer's programs and extension modules load."""
    sources = [source for source in layer.values() if isinstance(source, Path)]
    binaries = [s for s in sources if s.suffix == ".so" or s.parent.name in ("bin", "sbin")]
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    found = map(Path, set(re.findall(r"(/\S+) \(0x", listing)))
    return {library: library for library in found if not library.is_relative_to(sys.prefix)}


def _packed(layer: Layer) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as tar:
        _add_bytes(tar, "tmp", type=tarfile.DIRTYPE, mode=0o1777)
        for folder in sorted({folder for path in layer for folder in path.parents[:-1]}):
            _add_bytes(tar, folder, type=tarfile.DIRTYPE)
        for path, source in layer.items():
            if isinstance(source, Path):  # with its time, by which Python trusts its bytecode
                _add_bytes(tar, path, source.read_bytes(), mtime=int(source.stat().st_mtime))
            elif isinstance(source, bytes):
                _add_bytes(tar, path, source)
            else:
                _add_bytes(tar, path, type=tarfile.SYMTYPE, linkname=source)
    return packed.getvalue()


def _add_bytes(tar: tarfile.TarFile, path: Path | str, content: bytes = b"", **attributes) -> None:
    entry = tarfile.TarInfo(str(path).lstrip("/"))
    for name, value in {"size": len(content), "mode": 0o755, **attributes}.items():
        setattr(entry, name, value)
    tar.addfile(entry, io.BytesIO(content))
