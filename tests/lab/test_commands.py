"""`ryushift lab`, `demo` and `doctor`, as a user runs them."""

import json
import os
import pty
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from ryu_apps.api.client import Client
from tests.support.controller import Controller
from tests.support.lab import TOPOLOGIES
from tests.support.logical import port, switch
from tests.support.user import NOBODY, User, unprivileged_user
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("lab_machine")

ONE_POD = "{apiVersion: v1, kind: Pod, metadata: {name: only}}"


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


def start_capture(user, *arguments, **options):
    capture = user.popen("lab", "capture", *arguments, stderr=subprocess.PIPE, **options)
    assert capture.stderr.readline().startswith(b"Capturing on ")
    return capture


def decoded(pcap):
    return subprocess.check_output(["tcpdump", "-nr", "-"], input=pcap).decode()


def test_capture_writes_what_tcpdump_reads(owner, tmp_path):
    # Stands in for the window: what matters is what it is told, and given.
    viewer = tmp_path / "wireshark"
    viewer.write_text(f'#!/bin/sh\ncat > "{tmp_path}/shown"; echo "$@" > "{tmp_path}/told"')
    viewer.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(owner.env, "PATH", f"{tmp_path}:{owner.env['PATH']}")
        shown = start_capture(owner, "Underlay", "--wireshark", "--count", 1)
    piped = start_capture(owner, "node-2", stdout=subprocess.PIPE)
    filed = start_capture(owner, "red/db", "-w", tmp_path / "db.pcap")
    owner("lab", "exec", "red/web", "--", "ping", "-c1", "-W10", "10.129.0.2")

    eventually(lambda: "echo reply" in decoded((tmp_path / "db.pcap").read_bytes()))
    filed.send_signal(signal.SIGINT)
    assert filed.communicate()[1].endswith(b" frames captured.\n")
    piped.terminate()
    tunnelled = decoded(piped.communicate()[0])
    assert "VXLAN" in tunnelled
    assert "> 10.129.0.2: ICMP echo request" in tunnelled
    shown.communicate()
    assert (tmp_path / "told").read_text() == "-k -i -\n"
    assert decoded((tmp_path / "shown").read_bytes()).count("VXLAN") == 1
    assert (filed.returncode, piped.returncode, shown.returncode) == (0, 0, 0)


def test_capture_refuses_what_is_not_there(owner, tmp_path):
    assert "only lo, eth0" in owner("lab", "capture", "red/web", "-i", "eth7", status=2)
    assert "cannot write" in owner("lab", "capture", "red/web", "-w", tmp_path / "no/x", status=1)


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


def test_a_lab_with_three_controllers_outlives_one_and_leaves_nothing(user):
    user("lab", "up", TOPOLOGIES / "ovn.yaml", "--controllers", 3)
    [lab] = json.loads(user("lab", "status", "-o", "json"))["items"]
    pids = {process["name"]: process["pid"] for process in lab["processes"]}
    assert list(pids) == ["etcd", "controller-1", "controller-2", "controller-3"]

    os.kill(pids["controller-1"], signal.SIGKILL)
    user("apply", "-f", "-", input=json.dumps(port("late", "ls1", "node-2")))
    user("lab", "exec", "late", "--", "ping", "-c1", "-W10", "192.168.2.91")
    assert "controller-1 has ended" in user("lab", "status")

    os.kill(json.loads((user.home / "labs/default/lab.json").read_text())["pid"], signal.SIGKILL)
    eventually(lambda: not user.processes())


def test_a_cluster_too_large_for_a_lab_is_refused(user):
    node = "{apiVersion: v1, kind: Node, metadata: {name: n%d}}\n---\n"
    nodes = "".join(node % number for number in range(201))
    assert "at most 200 nodes" in user("lab", "up", "-", input=nodes, status=2)
    assert user.has_left_nothing()


def test_bad_input_starts_nothing(user):
    assert "tcp:HOST:PORT" in user("lab", "up", "--controller", "6653", status=2)
    assert "--controllers" in user("lab", "up", "-", "--controllers", 10, status=2)
    assert "cannot name a lab" in user("lab", "up", "-", "--name", "../x", status=2)
    assert "missing.yaml" in user("lab", "up", "missing.yaml", status=2)
    assert "no lab is running" in user("lab", "exec", "node-1", "--", "true", status=1)
    assert user.has_left_nothing()


def test_the_lab_needs_no_root():
    with unprivileged_user() as someone:
        child = port("child", "vms", "node-2", parent="parent", vlan=7, ip="10.0.0.7")
        vm = port("vm", "vms", ip="10.0.0.5")
        vm["metadata"]["annotations"] = {"ryushift.io/address": "dhcp"}
        logical = [switch("vms", "10.0.0.0/24"), vm, port("parent", "vms", "node-2"), child]
        manifests = [(TOPOLOGIES / "shop.yaml").read_text(), *map(json.dumps, logical)]
        someone("lab", "up", "-", input="\n---\n".join(manifests))
        capture = start_capture(someone, "parent", stdout=subprocess.PIPE)

        def fetch(source, url):
            return someone("lab", "exec", source, "--", "curl", "-sm10", url)

        assert fetch("shop/frontend-0", "api").startswith("shop/api-")
        assert fetch("shop/api-0", "pay.example.com:443") == "payments answers 192.0.2.100\n"
        assert fetch("customer", "192.0.2.2:30080").endswith("answers 198.51.100.7\n")
        assert fetch("vm", "10.0.0.7") == "child answers 10.0.0.5\n"
        someone("lab", "down")
        assert "10.0.0.7.80" in decoded(capture.communicate()[0])
        assert someone.has_left_nothing()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can stand in for sudo")
def test_under_sudo_a_pods_command_runs_as_the_caller():
    with User(SUDO_UID=str(NOBODY.pw_uid)) as sudoer:
        pod = ONE_POD.replace("only", "p, annotations: {ryushift.io/command: id -u}")
        sudoer("lab", "up", "-", "--allow-commands", input=pod)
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
