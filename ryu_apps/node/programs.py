"""Running the system's programs for the agent, in the network namespace of the calling thread."""

from __future__ import annotations

import os
import shutil
import subprocess

from ryu_apps.errors import SwitchError

_PACKAGES = {"nft": "nftables", "conntrack": "conntrack", "ip": "iproute2"}
_LONGEST_COMPLAINT = 500


def run(program: str, *arguments: str, stdin: str = "") -> str:
    """What the program printed. Raises SwitchError, with its complaint, if it fails."""
    places = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
    if (path := shutil.which(program, path=places)) is None:
        raise SwitchError(f"{program} is missing; install the package {_PACKAGES[program]}")
    try:
        done = subprocess.run([path, *arguments], input=stdin, capture_output=True, text=True)
    except OSError as error:
        raise SwitchError(f"cannot run {program}: {error.strerror}") from error
    if done.returncode:
        raise SwitchError(f"{program}: {' '.join(done.stderr.split())[:_LONGEST_COMPLAINT]}")
    return done.stdout
