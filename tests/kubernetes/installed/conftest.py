import re

import pytest

from tests.kubernetes.rig.cluster import Cluster
from tests.kubernetes.rig.installation import Installation
from tests.kubernetes.rig.workloads import Namespace


@pytest.fixture(scope="package")
def cluster():
    with Cluster() as started:
        started.install_ryushift()
        yield started


@pytest.fixture(scope="package")
def installation(cluster):
    return Installation(cluster)


@pytest.fixture
def here(cluster, request):
    """A namespace for one test."""
    name = re.sub(r"[\W_]+", "-", request.node.name.lower())[5:60].strip("-")
    with Namespace(cluster, name) as namespace:
        yield namespace
