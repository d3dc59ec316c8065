import pytest

from tests.support.commands import run_command


@pytest.fixture
def ryushift(monkeypatch, capsys):
    """Runs a command in this process; the status must be as given."""
    monkeypatch.setenv("COLUMNS", "120")

    def run(*arguments, status=0, env=None):
        for name, value in (env or {}).items():
            if name.startswith("RYUSHIFT_"):
                monkeypatch.setenv(name, value)
        return run_command(capsys, *arguments, status=status)

    return run
