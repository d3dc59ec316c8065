import fcntl
import os
import platform

import pytest

from ryu_apps.compute.drivers import image
from ryu_apps.compute.images import TINY_VM
from ryu_apps.node import programs

NEEDED = ("qemu-system-x86_64", "qemu-img", "genisoimage", "virt-qemu-run", "virt-xml-validate")


@pytest.fixture(scope="session")
def guest_programs():
    """Skips where no virtual machine can run, except in CI."""
    missing = [program for program in (*NEEDED, "apt-get") if not programs.find(program)]
    if missing or platform.machine() != "x86_64":
        reason = f"guests need an x86-64 machine with {', '.join(missing or NEEDED)}"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def built_image(guest_programs, request, tmp_path_factory):
    """The tiny image, which is kept from run to run where pytest has a cache."""
    cache = getattr(request.config, "cache", None)
    folder = (cache.mkdir("images") if cache else tmp_path_factory.mktemp("images")) / TINY_VM
    with folder.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # against the other workers
        if not image.is_current(folder):
            image.build(folder)
    return folder
