"""Opens terminals and other X programs on a lab's endpoints."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence

from ryu_apps.errors import UnavailableError
from ryu_apps.lab.handle import Lab

_TERMINALS = {"xterm": ("xterm", "-title", "-e"), "gterm": ("gnome-terminal", "--title", "--")}
"""By Mininet's name: the program, and its options for a title and a command."""


def open_terminal(lab: Lab, endpoint: str, kind: str = "xterm") -> subprocess.Popen[bytes]:
    """The terminal runs outside the lab, and only its shell inside, so any display will do."""
    program, title, command = _TERMINALS[kind]
    instead = f"; in another terminal, run `ryushift lab exec {endpoint} -- bash`"
    if not os.environ.get("DISPLAY"):
        raise UnavailableError(f"{kind} needs a display, and DISPLAY is not set{instead}")
    if not shutil.which(program):
        raise UnavailableError(
            f"{program} is missing; install the package {program}, or{instead[1:]}"
        )
    shell = [*lab.entrance(endpoint), "bash"]
    return subprocess.Popen(
        [program, title, endpoint, command, *shell],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )


def run_x_client(lab: Lab, endpoint: str, command: Sequence[str]) -> subprocess.Popen[bytes]:
    display = os.environ.get("DISPLAY", "")
    if not display:
        raise UnavailableError("x needs a display, and DISPLAY is not set")
    if display.partition(":")[0] not in ("", "unix"):
        raise UnavailableError(
            f"the lab has no route out, and so none to the display {display}; xterm works"
        )
    return lab.popen(endpoint, *command, stdout=None, stderr=None, start_new_session=True)
