"""Runs `ryushift` commands in the test's own process."""

import subprocess

import pytest

from ryu_apps.cli import main


def run_command(capsys, *arguments, status=0):
    """The exit status must be as given."""
    with pytest.raises(SystemExit) as ended:
        main([str(one) for one in arguments], prog_name="ryushift")
    done = subprocess.CompletedProcess(arguments, ended.value.code, *capsys.readouterr())
    assert done.returncode == status, done.stderr
    return done
