import os
import subprocess
from contextlib import ExitStack, closing

import pytest

from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.cli import main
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


@pytest.fixture
def ryushift(monkeypatch, capsys):
    """Runs a command in this process; the status must be as given."""
    monkeypatch.setenv("COLUMNS", "120")

    def run(*arguments, status=0, env=None):
        for name, value in (env or {}).items():
            if name.startswith("RYUSHIFT_"):
                monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit) as ended:
            main([str(one) for one in arguments], prog_name="ryushift")
        done = subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
        assert done.returncode == status, done.stderr
        return done

    return run
