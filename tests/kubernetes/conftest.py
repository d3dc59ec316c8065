import pytest

from tests.kubernetes.rig.control_plane import ControlPlane


@pytest.fixture(scope="module")
def control_plane():
    """etcd and an API server, with no nodes, for one module."""
    with ControlPlane() as started:
        yield started
