import pytest

from ryu_apps.lab import machine
from ryu_apps.node import kernel
from tests.support.site import Site


@pytest.fixture(scope="module")
def site(lab_machine, tmp_path_factory):
    if not (machine.on_kernel_datapath() or kernel.has_taps()):
        pytest.skip("a real node's userspace datapath needs /dev/net/tun")
    with Site(tmp_path_factory.mktemp("site")) as started:
        started.start_controller()
        yield started
