import subprocess

import pytest

from ryu_apps.cli import main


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
