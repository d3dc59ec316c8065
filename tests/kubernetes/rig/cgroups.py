"""The cgroups that hold a hub's nodes. They are all that a hub makes on the machine itself.

Run as a program, this removes the named cgroups once its input ends, which it also does when the
process that holds the other end is killed.
"""

import sys
import time
from contextlib import suppress
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
NEEDED = {"cpu", "memory", "pids"}


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def parents() -> dict[str, Path]:
    """Where new cgroups belong, by the controllers of each hierarchy; version 2's has none.

    That is beneath this process's own, so that its limits still hold. In version 2 a cgroup with
    processes hands no controllers down, so there it is the nearest above that does.
    """
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = {names: path.lstrip("/") for _, names, path in (line.split(":", 2) for line in lines)}
    if not is_v2():
        return {names: mount_point(names) / path for names, path in own.items() if names}
    for path in (Path(own[""]), *Path(own[""]).parents):
        if NEEDED.issubset((ROOT / path / "cgroup.subtree_control").read_text().split()):
            return {"": ROOT / path}
    return {}


def mount_point(controllers: str) -> Path:
    return ROOT / controllers.removeprefix("name=")


def create(cgroup: Path) -> None:
    cgroup.mkdir(exist_ok=True)
    if is_v2():
        return
    for name in ("cpuset.cpus", "cpuset.mems"):  # they start empty, and then admit no process
        if (cgroup / name).exists():
            (cgroup / name).write_text((cgroup.parent / name).read_text())


def hand_down(cgroup: Path) -> None:
    """Let the children of a version 2 cgroup use all its controllers."""
    controllers = (cgroup / "cgroup.controllers").read_text().split()
    (cgroup / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


def weigh(cgroup: Path, processes: int) -> None:
    """On a busy machine, give a cgroup as much CPU as this many processes get, and not as one."""
    for name, each in (("cpu.shares", 1024), ("cpu.weight", 100)):
        if (cgroup / name).exists():
            (cgroup / name).write_text(str(each * processes))


def remove(cgroups: list[Path]) -> None:
    """Remove cgroups with all beneath them, as soon as their processes have ended."""
    deadline = time.monotonic() + 60
    while left := [cgroup for cgroup in cgroups if cgroup.exists()]:
        if time.monotonic() > deadline:
            sys.exit(f"processes remain in {left[0]}")
        for cgroup in left:
            for folder in sorted(cgroup.glob("**/"), reverse=True):
                with suppress(OSError):
                    if (freezer := folder / "freezer.state").exists():
                        freezer.write_text("THAWED")  # a frozen process does not end
                    folder.rmdir()
        time.sleep(0.02)


if __name__ == "__main__":
    sys.stdin.read()
    remove([Path(argument) for argument in sys.argv[1:]])
