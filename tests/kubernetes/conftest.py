import pytest

from tests.kubernetes.rig.control_plane import ControlPlane


@pytest.fixture(scope="module")
def control_plane():
    """etcd and an API server, with no nodes, for one module."""
    with ControlPlane() as started:
        yield started


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A failure on a cluster with nodes comes with its pods, its warnings and ryushift's logs."""
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        report.sections.append(("the cluster", cluster.report()))
    return report
