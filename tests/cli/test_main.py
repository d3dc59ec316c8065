"""The command as a process: start-up, exit statuses, pipes, signals and terminals."""

import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from ryu_apps.cli import COMMANDS
from tests.api.calls import TENANTS

RYUSHIFT = [sys.executable, "-m", "ryu_apps.cli"]


@pytest.fixture
def silent_server(controller):
    """A listener that never answers, and the environment that leads a command to it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield (
            server,
            controller.env | {"RYUSHIFT_URL": "http://{}:{}".format(*server.getsockname())},
        )


@pytest.mark.parametrize("command", [name for section in COMMANDS.values() for name in section])
def test_every_command_is_listed_and_has_help(ryushift, command):
    assert f"\n  {command} " in ryushift("--help").stdout
    assert ryushift(command, "--help").stdout.startswith(f"Usage: ryushift {command}")


@pytest.mark.parametrize("arguments", ["--help", "vnids", "get switches"])
def test_quick_commands_import_nothing_slow(controller, arguments):
    command = [sys.executable, "-X", "importtime", *RYUSHIFT[1:], *arguments.split()]
    done = subprocess.run(command, env=controller.env, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {
        "eventlet",
        "ryu",
        "mininet",
        "msgspec",
        "rich",
        "yaml",
        "ryu_apps.resources",
    }


def test_a_mistyped_command_gets_a_suggestion(ryushift):
    assert "Did you mean 'vnids'?" in ryushift("vnid", status=2).stderr


def test_a_missing_controller_is_a_failure_with_advice(ryushift, monkeypatch, tmp_path):
    monkeypatch.setenv("RYUSHIFT_URL", f"unix:{tmp_path}/gone")
    done = ryushift("vnids", status=1)
    assert done.stdout == ""
    assert done.stderr.startswith(f"error: no controller answers at unix:{tmp_path}/gone")
    assert "ryushift lab up" in done.stderr


def test_a_closed_pipe_is_quiet(controller):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*RYUSHIFT, "vnids"], env=controller.env, stdout=writer, stderr=-1)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_ctrl_c_is_quiet(silent_server):
    server, env = silent_server
    with subprocess.Popen([*RYUSHIFT, "vnids"], env=env, stderr=-1) as process, server.accept()[0]:
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_slow_work_shows_progress_on_a_terminal(silent_server):
    _, env = silent_server
    screen, terminal = pty.openpty()
    command = [*RYUSHIFT, "get", "switches"]
    with subprocess.Popen(command, env=env | {"TERM": "xterm"}, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"Asking the controller" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert process.returncode == 130


def test_manifests_come_from_standard_input(controller):
    command = [*RYUSHIFT, "apply", "-f", "-", "--dry-run"]
    output = subprocess.check_output(command, input=TENANTS.read_bytes(), env=controller.env)
    assert output == b"Nothing to change.\n"
