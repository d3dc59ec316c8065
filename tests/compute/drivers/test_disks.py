import subprocess

import pytest

from ryu_apps.compute.drivers import disks
from ryu_apps.compute.protocol import Disk
from ryu_apps.compute.resources.flavors import TINY_IMAGE, ImageSpec
from ryu_apps.errors import InvalidError, NotFoundError


@pytest.fixture
def make(guest_programs, tmp_path):
    def make(size, image):
        disks.make(Disk("root", size, image), tmp_path / "disk", "root", tmp_path)
        return (tmp_path / "disk").read_bytes()

    return make


@pytest.fixture
def qcow2(tmp_path):
    """An image of 2 MiB that starts with `system`, or that is made with these options."""

    def qcow2(*options):
        (raw := tmp_path / "raw").write_bytes(b"system".ljust(2 << 20, b"\0"))
        how = ["create", "-f", "qcow2", *options] if options else ["convert", "-O", "qcow2", raw]
        subprocess.run(["qemu-img", *how, tmp_path / "a,b.img"], cwd=tmp_path, check=True)
        return ImageSpec("qemu", disk=str(tmp_path / "a,b.img"))

    return qcow2


@pytest.mark.parametrize(("asked", "made"), [(0, 2), (3, 3)])
def test_a_disk_starts_as_its_image_and_has_the_size_asked_for(make, qcow2, asked, made):
    assert make(asked, qcow2()) == b"system".ljust(made << 20, b"\0")


def test_a_disk_that_is_there_keeps_its_data(make, qcow2, tmp_path):
    (tmp_path / "disk").write_bytes(b"mine")
    assert make(3, qcow2()) == b"mine"


def test_an_image_larger_than_its_disk_is_refused(make, qcow2, tmp_path):
    with pytest.raises(InvalidError, match="needs a disk of 2 MiB, and has 1"):
        make(1, qcow2())
    assert not (tmp_path / "disk").exists()


def test_an_image_with_a_backing_file_is_refused(make, qcow2):
    with pytest.raises(InvalidError, match="refers to another file"):
        make(3, qcow2("-b", "raw", "-F", "raw"))


def test_a_missing_image_says_what_to_do(make, tmp_path, monkeypatch):
    monkeypatch.setenv("RYUSHIFT_IMAGES", str(tmp_path))
    with pytest.raises(NotFoundError, match="run `ryushift image`"):
        make(64, TINY_IMAGE.spec)
    with pytest.raises(NotFoundError, match="is not on this node"):
        make(64, ImageSpec("qemu", disk=str(tmp_path)))
