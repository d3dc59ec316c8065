from contextlib import ExitStack

import pytest

from tests.kubernetes.cni.machines import Site


@pytest.fixture(scope="module")
def site(control_plane):
    with ExitStack() as stack:
        started = Site(control_plane, stack)
        started.controller = started.start_controller()
        for node in started.nodes:
            node.start_switch()
            node.start_agent()
        started.await_nodes()
        yield started
        for node in started.nodes:
            assert "Traceback" not in node.log()


@pytest.fixture
def node(site):
    return site.nodes[0]
