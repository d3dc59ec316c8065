"""Runs a program to its end, within a time limit."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ryu_apps.errors import UnavailableError

USUAL_SECONDS = 120
LONG_SECONDS = 3600
"""For a download, or a copy of a disk image."""


def finish(
    command: Sequence[str], seconds: float = USUAL_SECONDS, **options: Any
) -> subprocess.CompletedProcess[Any]:
    """Run a command as `subprocess.run` does. One that overruns is killed: UnavailableError."""
    try:
        return subprocess.run(command, timeout=seconds, check=False, **options)
    except Exception as error:
        _raise_unless_overrun(error)
        words = " ".join([Path(command[0]).name, *command[1:4]])
        raise UnavailableError(
            f"`{words}` did not end within {seconds:g} s, and was killed"
        ) from None


def await_end(process: subprocess.Popen[Any], seconds: float = USUAL_SECONDS) -> None:
    """Close a process's input, and wait for it to end. One that overruns is killed."""
    if process.stdin and process.stdin.closed:
        process.stdin = None  # which `communicate` would try to flush
    try:
        process.communicate(timeout=seconds)
    except Exception as error:
        _raise_unless_overrun(error)
        process.kill()
        process.wait()


def _raise_unless_overrun(error: Exception) -> None:
    """It goes by name, since under eventlet `subprocess` raises either of two such classes."""
    if type(error).__name__ != subprocess.TimeoutExpired.__name__:
        raise error
