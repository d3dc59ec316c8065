"""In each folder of mininet/exercises/, the solution passes the check and the start fails it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ryu_apps.home import search_path
from tests.support.lab import ROOT

EXERCISES = sorted(task.parent for task in ROOT.glob("mininet/exercises/*/README.md"))


def check(file):
    return subprocess.run(
        [sys.executable, file.with_name("check.py"), file],
        env={**os.environ, "PATH": search_path()},
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


@pytest.fixture(scope="module")
def checks(request, lab_machine):
    """The chosen folders' checks run side by side, since one that fails is mostly waiting."""
    ours = (test for test in request.session.items if test.module is request.module)
    folders = [test.callspec.params["folder"] for test in ours if "checks" in test.fixturenames]
    files = [folder / name for name in ("start.py", "solution.py") for folder in folders]
    with ThreadPoolExecutor(4) as pool:
        yield {file: pool.submit(check, file) for file in files}


@pytest.mark.parametrize("folder", EXERCISES, ids=lambda folder: folder.name)
def test_the_solution_passes_and_the_starting_file_fails(checks, folder):
    solved, unsolved = checks[folder / "solution.py"].result(), checks[folder / "start.py"].result()
    assert solved.returncode == 0, solved.stdout
    # Any other error would mean that the check, or the lab, is broken.
    assert unsolved.stdout.splitlines()[-1].startswith("AssertionError: "), unsolved.stdout
