import pytest

from tests.api.calls import TENANTS
from tests.support.controller import Controller


@pytest.fixture(scope="session")
def unchanging():
    """A controller for the tests that commit nothing."""
    with Controller(TENANTS) as controller:
        yield controller


@pytest.fixture(scope="module")
def controller():
    with Controller(TENANTS) as controller:
        yield controller
