"""Runs `kustomize`, `kubectl` or `helm` on someone's repository: with no plugin and no network."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.files import file_source

MAX_SECONDS = 60
MAX_COMPLAINT = 2000
"""The characters of a program's error that are shown."""

_NO_NETWORK = (("unshare", "--net"), ("unshare", "--user", "--map-root-user", "--net"))


def output_of(command: Sequence[str], subject: Path) -> bytes:
    """What a command prints. If it fails, the error has its complaint about `subject`."""
    # These are slow to import, and most folders need no rendering.
    from subprocess import DEVNULL, PIPE
    from tempfile import TemporaryDirectory

    from ryu_apps.processes import finish

    with TemporaryDirectory(prefix="ryushift-render-") as scratch:
        with (printed := Path(scratch, "printed")).open("wb") as output:
            done = finish(
                [*_isolation(), *command], MAX_SECONDS, cwd=scratch, env=_environment(scratch),
                stdin=DEVNULL, stdout=output, stderr=PIPE, text=True, errors="replace",
            )  # fmt: skip
        if done.returncode:
            complaint = done.stderr.strip()[-MAX_COMPLAINT:].removeprefix("Error: ")
            raise InvalidError(f"{subject}: `{' '.join(command[:2])}` failed: {complaint}")
        return file_source(printed).data


def installed(program: str) -> bool:
    from shutil import which

    return bool(which(program))


@cache
def _isolation() -> tuple[str, ...]:
    """The words that give a command an empty network namespace, where this user may make one."""
    from ryu_apps.processes import finish

    for words in _NO_NETWORK if installed("unshare") else ():
        if not finish([*words, "true"], capture_output=True).returncode:
            return words
    return ()


def _environment(scratch: str) -> dict[str, str]:
    """No secret of the user's, no cluster, no plugin, and no protocol by which git could clone."""
    folders = ("HELM_PLUGINS", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME")
    return {
        "PATH": os.pathsep.join(map(os.path.abspath, os.get_exec_path())),
        "HOME": os.environ.get("HOME", scratch),  # version managers find their programs by it
        "KUBECONFIG": os.devnull,
        "GIT_ALLOW_PROTOCOL": "none",
        **dict.fromkeys((*folders, "KUSTOMIZE_PLUGIN_HOME"), f"{scratch}/empty"),
    }
