"""Runs the system's programs for the agent, in the network namespace of the calling thread."""

from __future__ import annotations

import shutil
from pathlib import Path

from ryu_apps.errors import SwitchError, UnavailableError
from ryu_apps.home import calling_user, search_path
from ryu_apps.processes import USUAL_SECONDS, finish

_PACKAGES = {
    "nft": "nftables",
    "ip": "iproute2",
    "tc": "iproute2",
    "ovs-appctl": "openvswitch-switch",
    "ovs-ofctl": "openvswitch-switch",
    "ovs-vsctl": "openvswitch-switch",
    "apt-cache": "apt",
    "apt-get": "apt",
    "dpkg-deb": "dpkg",
    "mke2fs": "e2fsprogs",
    "mkswap": "util-linux",
    "taskset": "util-linux",
    "unshare": "util-linux",
    "qemu-img": "qemu-utils",
    "qemu-system-x86_64": "qemu-system-x86",
}
"""Where a package is not named as its program is."""
_LONGEST_COMPLAINT = 500


def find(program: str) -> str | None:
    return shutil.which(program, path=search_path())


def as_calling_user() -> list[str]:
    """What to put before a command that sudo is not to reach."""
    if not (user := calling_user()):
        return []
    identity = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups"]
    return ["setpriv", *identity, "--reset-env"]


def require(program: str) -> str:
    if (path := find(program)) is None:
        package = _PACKAGES.get(program, program)
        raise SwitchError(f"{program} is missing; install the package {package}")
    return path


def run(
    program: str,
    *arguments: str,
    stdin: str = "",
    folder: Path | None = None,
    seconds: float = USUAL_SECONDS,
) -> str:
    """What the program printed. Raises SwitchError, with its complaint, if it fails."""
    command = [require(program), *arguments]
    try:
        done = finish(
            command,
            seconds,
            input=stdin,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except UnavailableError as error:
        raise SwitchError(str(error)) from error
    except OSError as error:
        raise SwitchError(f"cannot run {program}: {error.strerror}") from error
    if done.returncode:
        raise SwitchError(f"{program}: {' '.join(done.stderr.split())[:_LONGEST_COMPLAINT]}")
    return str(done.stdout)
