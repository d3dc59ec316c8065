import lzma
import shutil
import subprocess

import pytest
from click.testing import CliRunner

from ryu_apps.cli import main

MODULES = "usr/lib/modules/7.0/kernel"


@pytest.fixture
def package(built_image, tmp_path):
    def package(name, files):
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: x\nDescription: x\n"
        for path, data in {"DEBIAN/control": control.encode(), **files}.items():
            (file := tmp_path / name / path).parent.mkdir(0o755, parents=True, exist_ok=True)
            file.write_bytes(data)
            file.chmod(0o755)
        subprocess.run(["dpkg-deb", "-Znone", "--build", tmp_path / name], check=True)
        return str(tmp_path / f"{name}.deb")

    return package


def image(tmp_path, *arguments):
    return CliRunner().invoke(main, ["image", *arguments], env={"RYUSHIFT_IMAGES": str(tmp_path)})


def test_a_built_image_is_only_named(built_image):
    built = (built_image / "kernel").stat()
    assert "built from busybox-static" in image(built_image.parent).output
    assert (built_image / "kernel").stat().st_ino == built.st_ino


def test_drivers_of_given_packages_are_unpacked_and_follow_what_they_need(
    package, built_image, tmp_path
):
    busybox = built_image / "root/bin/busybox"
    kernel = {
        "boot/vmlinuz-7.0": b"linux",
        f"{MODULES}/virtio_net.ko.xz": lzma.compress(b"\0depends=net-failover\0"),
        f"{MODULES}/net_failover.ko": b"\0depends=\0",
        f"{MODULES}/sound.ko": b"\0depends=\0",
    }
    packages = package("linux", kernel), package("box", {"bin/busybox": busybox.read_bytes()})
    assert "built from linux 1, box 1" in image(tmp_path, *packages).output
    listing = [busybox, "cpio", "-t", "-F", tmp_path / "tiny-vm/initrd"]
    packed = subprocess.run(listing, capture_output=True, text=True).stdout.split()
    assert [name for name in packed if name.endswith(".ko")] == [
        "modules/00-net_failover.ko",
        "modules/01-virtio_net.ko",
    ]


def test_a_build_that_fails_keeps_the_old_image(package, built_image, tmp_path):
    shutil.copytree(built_image, tmp_path / "images/tiny-vm", symlinks=True)
    result = image(tmp_path / "images", package("linux", {"boot/vmlinuz-7.0": b"linux"}))
    assert (result.exit_code, result.output) == (
        2,
        "error: the packages must hold one busybox, and hold 0\n",
    )
    assert [path.name for path in (tmp_path / "images").iterdir()] == ["tiny-vm"]
    assert "busybox-static" in image(tmp_path / "images").output
