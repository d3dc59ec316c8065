"""`ryushift lab`, `demo` and `doctor`, as a user runs them."""

import json
import os
import pty
import pwd
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from ryu_apps.api.client import Client
from tests.support.controller import Controller
from tests.support.lab import ROOT, TOPOLOGIES
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("lab_machine")

ONE_POD = "{apiVersion: v1, kind: Pod, metadata: {name: only}}"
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


@pytest.fixture
def user():
    with User() as someone:
        yield someone


@pytest.fixture(scope="module")
def owner():
    """A user whose lab is up."""
    with User() as someone:
        someone("lab", "up", TOPOLOGIES / "multitenant.yaml")
        yield someone


def test_exec_passes_on_input_output_and_status(owner):
    assert owner("lab", "exec", "red/web", "--", "tr", "a-z", "A-Z", input="$(id)") == "$(ID)"
    owner("lab", "exec", "red/web", "--", "sh", "-c", "exit 7", status=7)
    assert "no-such" in owner("lab", "exec", "red/web", "--", "no-such", status=127)
    assert "table=80" in owner("lab", "exec", "node-2", "--", "ovs-ofctl", "dump-flows", "br0")


def test_exec_passes_on_signals(owner):
    script = "trap 'echo caught; exit 3' TERM; echo ready; while sleep 0.05; do :; done"
    process = owner.popen(
        "lab", "exec", "red/web", "--", "sh", "-c", script, stdout=subprocess.PIPE
    )
    assert process.stdout.readline() == b"ready\n"
    process.terminate()
    assert (process.communicate()[0], process.returncode) == (b"caught\n", 3)


def test_a_mistyped_endpoint_gets_a_suggestion(owner):
    assert 'did you mean "red/web"' in owner("lab", "exec", "red/wbe", "--", "true", status=2)


def test_other_commands_find_the_lab_and_the_prompt_sees_their_changes(owner):
    owner("apply", "-f", "-", input=ONE_POD)
    script = "pingall\nred/web ping -c1 -W10 red/db\ndpctl dump-flows\nlinks\nports"
    said = owner("lab", "cli", input=script)
    assert "green/web -> X X default/only default/router X X" in said
    assert "1 packets transmitted, 1 received" in said
    assert "goto_table:20" in said
    assert "(OK OK)" in said
    assert "node-1 vxlan0:1 tun0:2" in said


def test_a_name_in_use_is_refused_and_a_second_lab_takes_other_ports(owner):
    assert "already running" in owner("lab", "up", "-", input=ONE_POD, status=1)
    owner("lab", "up", "-", "--name", "second", input=ONE_POD)
    first, second = json.loads(owner("lab", "status", "-o", "json"))["items"]
    assert first["url"] != second["url"]
    assert len(Client(second["url"]).get("/v1/pods")["items"]) == 1
    owner("lab", "exec", "--name", "second", "red/web", "--", "true", status=2)
    owner("lab", "down", "--name", "second")
    assert "red/web" in owner("lab", "status")


def test_a_lab_killed_half_way_starts_again_and_leaves_nothing(user):
    def host_network():
        return sorted(Path("/sys/class/net").iterdir()), Path("/proc/net/route").read_text()

    before = host_network()
    starting = user.popen("lab", "up", TOPOLOGIES / "shop.yaml")
    eventually(lambda: list(user.home.glob("labs/default/*.ovsdb-server.log")))
    starting.kill()
    os.kill(json.loads((user.home / "labs/default/lab.json").read_text())["pid"], signal.SIGKILL)
    starting.wait()

    user("lab", "up", TOPOLOGIES / "shop.yaml")
    assert "shop/api" in user("lab", "exec", "shop/frontend-0", "--", "curl", "-sm10", "api")
    assert any("ovs-vswitchd" in command for command in user.processes().values())
    assert host_network() == before
    user("lab", "down")
    assert user.has_left_nothing()


def test_a_lab_whose_starter_is_killed_ends_by_itself(user):
    starting = user.popen("lab", "up", TOPOLOGIES / "subnet.yaml")
    eventually(lambda: (user.home / "labs/default/lab.json").exists())
    starting.kill()
    starting.wait()
    eventually(user.has_left_nothing)


def test_a_lab_uses_a_running_controller_and_leaves_it_running():
    with Controller() as controller, User(RYUSHIFT_URL=controller.url) as someone:
        up = ["lab", "up", "-", "--controller", controller.target]
        assert "needs a token" in someone(*up, input=ONE_POD, status=1)
        someone.env["RYUSHIFT_TOKEN"] = controller.api.token
        someone(*up, input=ONE_POD)
        someone("lab", "exec", "node-2", "--", "ping", "-c1", "-W10", "10.128.0.2")
        someone("lab", "down")
        assert controller.api.get("/v1/pods/default/only")["status"]["podIP"] == "10.128.0.2"


def test_a_cluster_too_large_for_a_lab_is_refused(user):
    node = "{apiVersion: v1, kind: Node, metadata: {name: n%d}}\n---\n"
    nodes = "".join(node % number for number in range(201))
    assert "at most 200 nodes" in user("lab", "up", "-", input=nodes, status=2)
    assert user.has_left_nothing()


def test_bad_input_starts_nothing(user):
    assert "tcp:HOST:PORT" in user("lab", "up", "--controller", "6653", status=2)
    assert "cannot name a lab" in user("lab", "up", "-", "--name", "../x", status=2)
    assert "missing.yaml" in user("lab", "up", "missing.yaml", status=2)
    assert "no lab is running" in user("lab", "exec", "node-1", "--", "true", status=1)
    assert user.has_left_nothing()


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
            someone = User([*demote, python], PYTHONPATH=path, PATH="/usr/bin:/bin")
            os.chown(someone.home, NOBODY.pw_uid, NOBODY.pw_gid)
            return someone
    pytest.skip("the user nobody cannot read this installation, or has no user namespaces")


def test_the_lab_needs_no_root():
    with unprivileged_user() as someone:
        someone("lab", "up", "-", input=(TOPOLOGIES / "shop.yaml").read_text())

        def fetch(source, url):
            return someone("lab", "exec", source, "--", "curl", "-sm10", url)

        assert fetch("shop/frontend-0", "api").startswith("shop/api-")
        assert fetch("shop/api-0", "pay.example.com:443") == "payments answers 192.0.2.100\n"
        assert fetch("customer", "192.0.2.2:30080").endswith("answers 198.51.100.7\n")
        someone("lab", "down")
        assert someone.has_left_nothing()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can stand in for sudo")
def test_under_sudo_a_pods_command_runs_as_the_caller():
    with User(SUDO_UID=str(NOBODY.pw_uid)) as sudoer:
        pod = ONE_POD.replace("only", "p, annotations: {ryushift.io/command: id -u}")
        sudoer("lab", "up", "-", input=pod)
        assert (
            eventually((sudoer.home / "labs/default/default_p.out").read_text)
            == f"{NOBODY.pw_uid}\n"
        )
        assert (sudoer.home / "labs/default/controller/token").owner() == "nobody"


def test_the_demo_passes_twice_and_on_a_terminal_ends_at_the_prompt(user):
    assert user("demo").endswith("Everything was as it should be.\n")

    terminal, its_end = pty.openpty()
    demo = user.popen("demo", stdin=its_end, stdout=its_end, stderr=its_end)
    os.close(its_end)

    def read_until(text):
        said = b""
        while text not in said:
            said += os.read(terminal, 4096)
        return said

    assert b"Everything was as it should be." in read_until(b"mininet> ")
    assert "blue,red" in user("vnids")
    os.write(terminal, b"red/web curl -sm10 blue/db\n")
    assert b"blue/db answers" in read_until(b"mininet> ")
    os.write(terminal, b"exit\n")
    assert demo.wait() == 0
    os.close(terminal)
    assert user.has_left_nothing()


def test_doctor_names_the_package_that_is_missing(user, tmp_path):
    assert all(item["ok"] for item in json.loads(user("doctor", "-o", "json"))["items"])
    for program in ("unshare", "nsenter", "setpriv", "mount"):
        (tmp_path / program).symlink_to(shutil.which(program))
    user.env["PATH"] = str(tmp_path)
    doctor = user.popen("doctor", stdout=subprocess.PIPE, text=True)
    assert "missing  mnexec: sudo apt install mininet" in doctor.communicate()[0]
    assert doctor.returncode == 1
    assert "sudo apt install mininet" in user("lab", "up", "-", status=1)
