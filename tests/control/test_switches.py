"""The real `ryu-manager`, and real bridges that come, go and misbehave."""

import json
import os
import select
import signal
import socket
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

import ryu_apps
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.errors import SwitchError, UnconfirmedError
from tests.support.controller import RYU_MANAGER, Controller
from tests.support.dumps import dump, ofctl, vswitchd
from tests.support.manifests import node, pod, text
from tests.support.waiting import eventually

WEB = pod("red/web", port="web")


@pytest.fixture
def ovs():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def controller():
    with Controller() as running:
        running.api.apply(text(WEB, node("node-2")))
        yield running


def connect(ovs, target, bridge="br0", name="node-1", *settings):
    ovs.add_bridge(bridge, *([f"other_config:dp-desc={name}"] if name else []), *settings)
    ovs.vsctl(
        "set-controller", bridge, target, "--", "set", "Controller", bridge, "max_backoff=1000"
    )


def status(controller, name="node-1"):
    return next(one for one in controller.api.get("/v1/switches")["items"] if one["node"] == name)


def programmed(controller, name="node-1"):
    eventually(lambda: status(controller, name).get("revision") is not None)


def test_flows_follow_a_port_by_name_as_it_comes_and_goes(ovs, controller):
    connect(ovs, controller.target)
    programmed(controller)
    without = dump(ovs, "br0")
    assert len(without) == status(controller)["flows"]
    for number in (7, 9):
        ovs.add_ports("br0", {"web": number})
        eventually(lambda n=number: f"in_port={n}," in ofctl(ovs, "dump-flows", "br0", "table=20"))
        ovs.vsctl("del-port", "web")
        eventually(lambda: dump(ovs, "br0") == without)


def test_a_change_and_its_undoing_leave_identical_tables(ovs, controller):
    connect(ovs, controller.target)
    ovs.add_ports("br0", {"db": 5})
    programmed(controller)
    before = dump(ovs, "br0")
    assert controller.api.apply(text(pod("blue/db", port="db", mac="learn")))["pending"] == []
    assert dump(ovs, "br0") != before
    controller.api.delete("/v1/pods/blue/db", wait=True)
    assert dump(ovs, "br0") == before


def test_a_stranger_is_left_alone_until_its_node_exists(ovs, controller):
    connect(ovs, controller.target, "s9", None)
    ofctl(ovs, "add-flow", "s9", "priority=7,actions=normal")
    eventually(lambda: "is left alone" in controller.log)
    controller.api.apply(text(node("another")))
    assert controller.log.count("is left alone") == 1
    assert dump(ovs, "s9") == [" priority=7 actions=NORMAL"]

    controller.api.apply(text(node("s9")))
    programmed(controller, "s9")
    assert "NORMAL" not in str(dump(ovs, "s9"))


@pytest.mark.parametrize(("name", "datapath_id", "complaint"), [
    ("node-1", 2, "it claims node-1/br0"), ("node-2", 1, "it has the datapath id of node-1/br0"),
])  # fmt: skip
def test_a_second_claimant_gets_one_error_and_waits_its_turn(
    ovs, controller, name, datapath_id, complaint
):
    connect(ovs, controller.target, "first", "node-1", f"other_config:datapath-id={1:016x}")
    programmed(controller)
    connect(ovs, controller.target, "second", name, f"other_config:datapath-id={datapath_id:016x}")
    eventually(lambda: complaint in controller.log)
    controller.api.apply(text(node("node-3")))
    assert dump(ovs, "second") == []
    assert (controller.log.count("is not programmed"), controller.log.count("disconnected")) == (
        1,
        0,
    )

    ovs.vsctl("del-br", "first")
    eventually(lambda: dump(ovs, "second"))


def test_two_hundred_visits_leave_nothing_behind(ovs, controller):
    process = Path(f"/proc/{controller.process.pid}")

    def visit(times):
        """Carry the bridge's own management socket to the controller, until it is programmed."""
        for _ in range(times):
            with (
                socket.socket(socket.AF_UNIX) as switch,
                socket.create_connection(("127.0.0.1", controller.openflow_port)) as far,
            ):
                switch.connect(ovs.management_socket("br0"))
                while True:
                    ready = select.select([switch, far], [], [], 0.005)[0]
                    for end in ready:
                        (far if end is switch else switch).sendall(end.recv(1 << 20))
                    if not ready and status(controller).get("revision") is not None:
                        break
            eventually(lambda: not status(controller)["connected"])

    def ipam():
        resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        return (
            len(list((process / "fd").iterdir())),
            len(list((process / "task").iterdir())),
            resident,
        )

    ovs.add_bridge("br0", "other_config:dp-desc=node-1")
    visit(20)
    sockets, threads, memory = ipam()
    visit(200)
    eventually(lambda: ipam()[:2] <= (sockets, threads))
    # One connection's flows take 200 kB, so a leak of them would show as 40 MB.
    assert ipam()[2] - memory < 8 << 20


def test_a_large_load_never_starves_the_liveness_probe(ovs, controller):
    connect(ovs, controller.target)
    # OVS's shortest probe interval, a fifth of its default.
    ovs.vsctl("set", "Controller", "br0", "inactivity_probe=1000")
    programmed(controller)
    pods = [pod(f"n{n % 100}/p{n}", f"node-{n % 120 + 1}", {"app": "a"}) for n in range(40_000)]
    controller.api.apply(text(*pods), timeout=120)
    assert status(controller)["revision"] == controller.api.get("/healthz")["revision"]
    assert "disconnected" not in controller.log


def test_a_stalled_switch_is_named_and_delays_no_other(ovs, controller):
    with Sandbox() as other:
        connect(ovs, controller.target)
        connect(
            other, controller.target, "br0", "node-2", "other_config:datapath-id=0000000000000002"
        )
        programmed(controller)
        programmed(controller, "node-2")
        stalled = vswitchd(ovs)
        os.kill(stalled, signal.SIGSTOP)
        try:
            with pytest.raises(UnconfirmedError, match="not yet confirmed by node-1/br0"):
                controller.api.apply(text(node("node-3")), timeout=0.5)
            revision = controller.api.get("/healthz")["revision"]
            eventually(lambda: status(controller, "node-2")["revision"] == revision)
        finally:
            os.kill(stalled, signal.SIGCONT)
        eventually(lambda: status(controller)["revision"] == revision)


def test_a_refusal_reaches_the_writer_and_names_the_owner(ovs, controller):
    connect(ovs, controller.target)
    ovs.add_ports("br0", {"web": 3, "db": 4})
    limit = "--id=@limit create Flow_Table flow_limit=2 -- set Bridge br0 flow_tables:70=@limit"
    ovs.vsctl("--", *limit.split())
    programmed(controller)
    with pytest.raises(SwitchError, match=r"node-1/br0 refused .* Pod blue/db: the table is full"):
        controller.api.apply(text(pod("blue/db", port="db")))
    assert "Pod blue/db" in status(controller)["error"]

    controller.api.delete("/v1/pods/blue/db", wait=True)
    assert not status(controller).get("error")


def test_nothing_keeps_a_mac_that_tun0_had_before_a_restart(ovs, controller):
    old, new = "02:00:00:00:0a:01", "02:00:00:00:0b:02"
    connect(ovs, controller.target)
    ovs.add_ports("br0", {"tun0": 2})
    ovs.vsctl("set", "Interface", "tun0", "type=internal", f'mac="{old}"')
    eventually(lambda: old in str(dump(ovs, "br0")))
    controller.kill()
    ovs.vsctl("set", "Interface", "tun0", f'mac="{new}"')
    controller.start()
    programmed(controller)
    flows = str(dump(ovs, "br0"))
    assert new in flows
    assert old not in flows
    assert old.replace(":", ".") not in flows


def test_it_runs_by_its_path_beside_ofctl_rest(ovs):
    by_path = (RYU_MANAGER[0], str(Path(ryu_apps.__file__).with_name("controller.py")))
    with Controller(command=(*by_path, "ryu.app.ofctl_rest")) as controller:
        controller.api.apply(text(WEB))
        connect(
            ovs, controller.target, "br0", "node-1", "other_config:datapath-id=0000000000000001"
        )
        programmed(controller)
        with urlopen(f"{controller.url}/stats/flow/1") as reply:
            assert len(json.load(reply)["1"]) == status(controller)["flows"]


def test_a_switch_without_openflow_13_is_turned_away(ovs, controller):
    connect(ovs, controller.target, "br0", "node-1", "protocols=OpenFlow10")
    eventually(lambda: "unsupported version" in controller.log or "no compatible" in controller.log)
    assert not status(controller)["connected"]


def test_both_ports_listen_on_loopback_only(controller):
    listening = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    ours = {line.split()[3] for line in listening if f"pid={controller.process.pid}," in line}
    assert ours == {f"127.0.0.1:{controller.api_port}", f"127.0.0.1:{controller.openflow_port}"}


def test_a_busy_port_is_one_clear_error(controller):
    with pytest.raises(AssertionError, match=r"cannot listen on .* --wsapi-port") as failure:
        Controller(args=[f"--wsapi-port={controller.api_port}"]).start()
    assert "Traceback" not in str(failure.value)


def test_over_tls_a_switch_may_be_only_the_node_that_its_certificate_names(ovs, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=node-1 -days 1"
    subprocess.run(
        [*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    controller = Controller(
        args=["--ctl-privkey", key, "--ctl-cert", certificate, "--ca-certs", certificate]
    )
    controller.args.append(f"--ofp-ssl-listen-port={controller.openflow_port}")
    with controller:
        controller.api.apply(text(node("node-1"), node("node-2")))
        ovs.vsctl("set-ssl", key, certificate, certificate)
        for name in ("node-2", "node-1"):
            connect(ovs, controller.target.replace("tcp", "ssl"), name, None)
        programmed(controller)
        eventually(lambda: "it claims node-2, but its certificate names 'node-1'" in controller.log)
        assert dump(ovs, "node-1")
        assert not dump(ovs, "node-2")
