"""A manifest's commands run only with their user's word."""

import os
import pty
import subprocess

import pytest

from tests.support.logical import logical, switch
from tests.support.manifests import pod, text
from tests.support.user import User
from tests.support.waiting import eventually


@pytest.fixture
def user(lab_machine):
    with User() as one:
        yield one


@pytest.fixture
def manifests(tmp_path):
    touch = f"touch {tmp_path}/ran"
    server = logical("Server", "vm", image="own", networks=[{"switch": "s"}])
    guest = switch("s", "10.0.0.0/24"), logical("Image", "own", command=touch), server
    pods = pod("red/a", ports=[80], command=touch), pod("red/b", ports=[80])
    (path := tmp_path / "cluster.json").write_text(text(*pods, *guest))
    return path


def test_reach_live_runs_none(user, manifests):
    user("reach", "-f", manifests, "--port", "80", "--live")
    assert not manifests.with_name("ran").exists()


def test_lab_up_lists_them_and_starts_nothing_without_leave(user, manifests):
    refusing = user.popen("lab", "up", manifests, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = refusing.communicate()[1].decode()
    assert refusing.returncode == 2
    assert all(words in said for words in ('Pod red/a: "touch', "Image own", "--allow-commands"))
    assert user.has_left_nothing()

    user("lab", "up", manifests, "--allow-commands")
    eventually(manifests.with_name("ran").exists)


def test_a_yes_on_a_terminal_is_leave(user, manifests):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    assert user.popen("lab", "up", manifests, stdin=terminal).wait() == 0
    os.close(keyboard), os.close(terminal)
    eventually(manifests.with_name("ran").exists)


def test_commands_that_come_later_need_that_leave_too(user, manifests):
    user("lab", "up", "-", input=text(pod("red/b")))
    user("apply", "-f", manifests)
    eventually(lambda: "red/a" in user("lab", "status"))
    assert "red/a answers" in user(
        "lab",
        "exec",
        "red/b",
        "--",
        "curl",
        "-s",
        "--retry",
        "9",
        "--retry-all-errors",
        "10.128.0.3",
    )
    assert not manifests.with_name("ran").exists()
