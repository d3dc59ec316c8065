"""Plain pip, a new virtual environment, no checkout and no Ryu."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that building leaves nothing in ours."""
    copy = tmp_path_factory.mktemp("repository")
    shutil.copytree(
        ROOT,
        copy,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build"),
    )
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.invalid commit -m tree",
    ):
        run("git", *command.split(), cwd=copy)
    return copy


@pytest.mark.timeout(600)
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_demo_passes_after_a_plain_pip_install(lab_machine, repository, tmp_path, form):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, package = tmp_path / "venv/bin", f"git+file://{repository}"
    if form == "wheel":
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        [package] = tmp_path.glob("*.whl")
        source = {
            str(path.relative_to(ROOT))
            for path in ROOT.glob("ryu_apps/**/*.*")
            if path.suffix != ".pyc"
        }
        with ZipFile(package) as wheel:
            assert {"ryushift.pth", *source} <= set(wheel.namelist())
    run(programs / "pip", "install", "--no-compile", package)
    assert not (programs / "ryu-manager").exists()
    home = {"RYUSHIFT_HOME": str(tmp_path / "home")}
    assert "put_arp" in run(programs / "ryushift", "demo", cwd=tmp_path, env=os.environ | home)
