"""Someone who runs `ryushift` commands."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.lab import ROOT

NOBODY = pwd.getpwnam("nobody")


class User:
    """Someone with a home of their own, by which their processes can be told."""

    def __init__(self, python=(sys.executable,), **env):
        self.home = Path(tempfile.mkdtemp(prefix="ryushift-", dir="/tmp"))
        self.command = [*python, "-m", "ryu_apps.cli"]
        self.env = {**os.environ, "RYUSHIFT_HOME": str(self.home), "HOME": str(self.home), **env}

    def __call__(self, *argv, input="", status=0):
        command = [*self.command, *map(str, argv)]
        done = subprocess.run(command, input=input, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout if status == 0 else done.stderr

    def popen(self, *argv, **options):
        return subprocess.Popen([*self.command, *map(str, argv)], env=self.env, **options)

    def processes(self):
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"RYUSHIFT_HOME={self.home}".encode() in (process / "environ").read_bytes():
                    found[int(process.name)] = (process / "cmdline").read_text()
        return found

    def has_left_nothing(self):
        return not self.processes() and not list(self.home.glob("labs/*"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for lab in self.home.glob("labs/*"):
            self("lab", "down", "--name", lab.name)
        shutil.rmtree(self.home)


def _with_our_packages(python, folder):
    """A Python that has our packages, and not the system's, whose pyOpenSSL may not suit them."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    ours = sysconfig.get_path("purelib")
    # PYTHONPATH would pass over their .pth files, by which Ryu gets its distutils.
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})\n")
    return str(folder / "bin/python")


def unprivileged_user():
    """Under root: `nobody`, with the system's Python, since ours may lie where it cannot read."""
    if os.geteuid():
        return User()
    demote = ["setpriv", f"--reuid={NOBODY.pw_uid}", f"--regid={NOBODY.pw_gid}", "--clear-groups"]
    path = os.pathsep.join([str(ROOT), sysconfig.get_path("purelib")])
    for python in (sys.executable, "/usr/bin/python3"):
        trial = [*demote, "unshare", "-Urn", python, "-c", "import msgspec, ryu_apps"]
        if not subprocess.run(
            trial, env={**os.environ, "PYTHONPATH": path}, capture_output=True
        ).returncode:
            someone = User([*demote, python], PATH="/usr/bin:/bin")
            someone.command[len(demote)] = _with_our_packages(python, someone.home / "python")
            os.chown(someone.home, NOBODY.pw_uid, NOBODY.pw_gid)
            return someone
    pytest.skip("the user nobody cannot read this installation, or has no user namespaces")
