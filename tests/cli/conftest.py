from functools import partial

import pytest

from tests.api.calls import TENANTS
from tests.support.commands import run_command
from tests.support.controller import Controller


@pytest.fixture(scope="module")
def controller():
    with Controller(TENANTS) as controller:
        yield controller


@pytest.fixture
def ryushift(controller, monkeypatch, capsys):
    """Runs a command in this process, against the controller; the status must be as given."""
    monkeypatch.delenv("RYUSHIFT_TOKEN", raising=False)
    monkeypatch.delenv("RYUSHIFT_DEBUG", raising=False)
    for name in ("RYUSHIFT_URL", "RYUSHIFT_HOME"):
        monkeypatch.setenv(name, controller.env[name])
    return partial(run_command, capsys)
