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


@pytest.mark.usefixtures("lab_machine")
@pytest.mark.parametrize("folder", EXERCISES, ids=lambda folder: folder.name)
def test_the_solution_passes_and_the_starting_file_fails(folder):
    with ThreadPoolExecutor() as pool:
        solved, unsolved = pool.map(check, [folder / "solution.py", folder / "start.py"])
    assert solved.returncode == 0, solved.stdout
    # Any other error would mean that the check, or the lab, is broken.
    assert unsolved.stdout.splitlines()[-1].startswith("AssertionError: "), unsolved.stdout
