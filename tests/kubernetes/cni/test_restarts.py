"""A node through the loss of its agent, its switch, its controller and its certificate."""

import os
import signal
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from ryu_apps.install import names
from tests.kubernetes.cni.machines import PATIENCE, Pod, connects
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def pair(site):
    return [Pod(node).add() for node in site.nodes]


@pytest.fixture(autouse=True)
def all_works_afterwards(site, pair):
    yield
    site.await_nodes()
    assert connects(*pair)
    assert connects(pair[1], Pod(site.nodes[0]).add())


def stop_controller(site):
    site.controller.terminate()
    site.controller.wait()


def certificate(node):
    return x509.load_pem_x509_certificate((node.folder / "state/node.pem").read_bytes())


def oldest_flow(node):
    """Its age in seconds."""
    flows = node("ovs-ofctl", "dump-flows", "br0").split("duration=")[1:]
    return max(float(flow.partition("s")[0]) for flow in flows)


def test_an_add_waits_for_an_agent_that_restarts(node, pair):
    last, signed, pod = Pod(node).add(), certificate(node), Pod(node)
    last.call("DEL")
    node.kill_agent()
    assert connects(*pair)
    node.start_agent()
    eventually(lambda: "code" not in (result := pod.call("ADD")) and result, PATIENCE)
    assert last.address not in pod("ip", "address")
    assert pair[0].call("CHECK") is None
    assert certificate(node) == signed


def test_a_second_agent_or_switch_is_refused(node):
    for running in (node.agent, node.switch):
        command = running.args[len(node.prefix) :]
        assert "already runs" in node(*command, status=2)


def test_del_needs_neither_the_controller_nor_the_api_server(site, node, pair):
    pod = Pod(node).add()
    assert connects(node, pod)
    assert connects(pair[1], pod)
    stop_controller(site)
    site.plane.kill()
    try:
        node.kill_agent()
        node.start_agent()
        eventually(lambda: "no controller answers" in node.trouble(), PATIENCE)
        assert pod.call("DEL") is None
        assert node.traces(pod.address) == set()
        assert pair[0].call("CHECK") is None
        assert connects(*pair)
    finally:
        site.plane.start()
        site.controller = site.start_controller()


def test_an_add_outlasts_a_leader_that_freezes_and_no_flow_is_lost(site, node):
    frozen, site.controller = site.controller, site.start_controller()
    pod, age = Pod(node), oldest_flow(node)
    target = node("ovs-vsctl", "get-controller", "br0")
    frozen.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: "code" not in pod.call("ADD"), PATIENCE)
    finally:
        frozen.kill()
    assert node("ovs-vsctl", "get-controller", "br0") != target
    assert oldest_flow(node) > age


def test_a_pod_is_closed_while_its_add_waits(site, node, pair):
    pod = Pod(node)
    site.controller.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        try:
            added = pool.submit(pod.add)
            shown = eventually(lambda: pod("ip", "-4", "-brief", "address").partition("eth0")[2])
            pod.address = shown.split()[-1].partition("/")[0]
            assert not connects(node, pod, 1)
            assert not connects(pod, pair[0], 1)
            assert not added.done()
        finally:
            site.controller.send_signal(signal.SIGCONT)
        assert connects(added.result(), pair[0])


@pytest.mark.parametrize("keeps_database", [True, False])
def test_a_new_switch_gets_the_ports_of_the_pods_that_remain(node, pair, keeps_database):
    pod, folder = Pod(node).add(), node.folder / "run/openvswitch"
    os.kill(int((folder / "ovs-vswitchd.pid").read_text()), signal.SIGKILL)
    assert node.switch.wait(PATIENCE) == 1
    eventually(lambda: "ovs-vswitchd is not running" in node.trouble())
    assert pod.call("DEL") is None
    if not keeps_database:
        (folder / "conf.db").unlink()
    node.start_switch()
    eventually(lambda: connects(*pair, 1), PATIENCE)
    assert node.traces(pod.address) == set()


@pytest.mark.parametrize("days_left", [10, -1])
def test_an_old_certificate_is_replaced(site, node, days_left):
    secret = site.plane.get("secret", names.SECRET, "-n", names.NAMESPACE)["data"]
    key = serialization.load_pem_private_key(b64decode(secret["ca.key"]), None)
    own, end = certificate(node), datetime.now(timezone.utc) + timedelta(days_left)
    aged = x509.CertificateBuilder(
        own.issuer, own.subject, own.public_key(), 1, end - timedelta(30), end, list(own.extensions)
    ).sign(key, hashes.SHA256())
    file, start = node.folder / "state/node.pem", b"-----BEGIN CERTIFICATE"
    node.kill_agent()
    file.write_bytes(
        file.read_bytes().partition(start)[0] + aged.public_bytes(serialization.Encoding.PEM)
    )
    node.start_agent()
    eventually(lambda: certificate(node).not_valid_after_utc > end + timedelta(15), PATIENCE)
    assert certificate(node).public_key() != own.public_key()
    assert file.stat().st_mode & 0o077 == 0


def test_nodes_follow_a_new_authority(site, node):
    old = certificate(node)
    stop_controller(site)
    path = f"/api/v1/namespaces/{names.NAMESPACE}/secrets/{names.SECRET}"
    site.plane.request("PATCH", path, {"data": None})
    site.controller = site.start_controller()
    eventually(lambda: certificate(node) != old, PATIENCE)
    for each in site.nodes:
        eventually(lambda each=each: "code" not in Pod(each).call("ADD"), PATIENCE)


def test_a_node_gets_no_configuration_until_it_has_a_subnet(site, node):
    [configuration] = (node.folder / "cni-conf").iterdir()
    registered = site.plane.get("node", node.name)
    node.kill_agent()
    configuration.unlink()
    site.plane.request(
        "PATCH", f"/api/v1/nodes/{node.name}/status", {"status": {"addresses": None}}
    )
    site.plane.kubectl("delete", "hostsubnet", node.name)
    node.start_agent()
    eventually(lambda: "no HostSubnet yet" in node.trouble(), PATIENCE)
    assert not configuration.exists()
    site.plane.request(
        "PATCH", f"/api/v1/nodes/{node.name}/status", {"status": registered["status"]}
    )
    eventually(configuration.exists, PATIENCE)
