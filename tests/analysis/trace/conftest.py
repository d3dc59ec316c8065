import os
from contextlib import ExitStack, closing

import pytest

from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import UnavailableError
from tests.support.manifests import cluster_of


@pytest.fixture(scope="session", autouse=True)
def open_vswitch():
    try:
        Sandbox().close()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture(scope="module")
def shadows_of():
    """Shadow bridges of the cluster that some manifests describe, which last for the module."""
    with ExitStack() as opened:
        yield lambda *documents, **options: opened.enter_context(
            closing(ShadowBridges(cluster_of(*documents), **options))
        )
