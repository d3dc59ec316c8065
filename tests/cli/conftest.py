import subprocess

import pytest

from ryu_apps.cli import main
from tests.api.calls import TENANTS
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

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(one) for one in arguments], prog_name="ryushift")
        done = subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
        assert done.returncode == status, done.stderr
        return done

    return run
