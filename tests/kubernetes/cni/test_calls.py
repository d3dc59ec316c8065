"""ADD, CHECK and DEL, with a real controller and real switches behind them."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from ryu_apps.node import kernel
from tests.kubernetes.api import objects
from tests.kubernetes.cni.machines import PATIENCE, PORT, Pod, connects
from tests.support.waiting import eventually

EVERYWHERE = {"veth", "port", "record", "neighbour", "kernel conntrack", "OVS conntrack"}


def test_the_configuration_names_the_plugin(node):
    [file] = (node.folder / "cni-conf").iterdir()
    network = json.loads(file.read_text())
    assert (file.suffix, network["cniVersion"]) == (".conflist", "1.0.0")
    assert [one.name for one in (node.folder / "cni-bin").iterdir()] == [
        one["type"] for one in network["plugins"]
    ]


def test_the_result_of_add_describes_the_pod(node):
    pod = Pod(node).add()
    [link] = json.loads(pod("ip", "-4", "-json", "address", "show", "eth0"))
    host_end, pod_end = pod.result["interfaces"]
    assert pod.result["ips"] == [
        {"address": f"{link['addr_info'][0]['local']}/24", "gateway": "10.128.1.1", "interface": 1}
    ]
    assert (pod_end["name"], pod_end["sandbox"], link["mtu"]) == ("eth0", str(pod.netns), 1450)
    assert pod_end["mac"] in pod("ip", "link", "show", "eth0")
    assert node("ovs-vsctl", "port-to-br", host_end["name"]) == "br0\n"
    assert {"dst": "0.0.0.0/0", "gw": "10.128.1.1"} in pod.result["routes"]
    older = Pod(node).add({"cniVersion": "0.4.0"}).result
    assert (older["cniVersion"], older["ips"][0]["version"]) == ("0.4.0", "4")


def test_the_first_datagram_after_add_meets_the_policy(site):
    site.plane.apply(objects.admitting("shop", "db", "web"))
    near, far = site.nodes
    stranger, server = Pod(near).add(), Pod(near, "db").add()
    with kernel.network_at(server.netns):
        receiver = socket.socket(type=socket.SOCK_DGRAM)
    with receiver:
        receiver.bind(("", PORT))
        receiver.settimeout(20)
        for pod in (stranger, web := Pod(far, "web").add()):
            with kernel.network_at(pod.netns), socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.sendto(b"hello", (server.address, PORT))
        assert receiver.recvfrom(10)[1][0] == web.address
    assert not connects(stranger, server, 1)
    assert connects(near, server), "the kubelet's probes come from the node"


def test_pods_that_are_added_at_once_get_addresses_of_their_own(site, node):
    pods, client = [Pod(node) for _ in range(20)], Pod(site.nodes[1]).add()
    with ThreadPoolExecutor(len(pods)) as pool:
        assert len({pod.address for pod in pool.map(Pod.add, pods)}) == len(pods)
        assert all(connects(client, pod) for pod in pods)
        assert not any(pool.map(lambda pod: pod.call("DEL"), pods))
    assert not any(node.traces(pod.address) for pod in pods)


def test_del_leaves_nothing_and_can_be_repeated(node):
    pod, other = Pod(node).add(), Pod(node).add()
    assert connects(node, pod)
    assert connects(pod, other)
    assert pod.call("DEL", IFNAME="net1") is None
    assert node.traces(pod.address) == EVERYWHERE
    assert pod.call("DEL") is None
    assert node.traces(pod.address) == set()
    assert pod.call("DEL") is pod.call("DEL", NETNS="", ARGS="") is None
    eventually(lambda: f"={pod.address} " not in node("ovs-ofctl", "dump-flows", "br0"))
    assert connects(node, other)
    assert Pod(node).add().address != pod.address


def test_a_pods_new_sandbox_outlives_the_del_of_its_old_one(node):
    old = Pod(node).add()
    new = Pod(node, old.name, old.uid).add()
    assert old.call("DEL") is None
    assert new.call("CHECK") is None
    assert connects(node, new)


def test_an_add_that_cannot_be_carried_out_changes_nothing(node):
    pod, occupied = Pod(node).add(), Pod(node)
    occupied("ip", "link", "add", "eth0", "type", "bridge")
    before = node("ovs-vsctl", "list-ports", "br0"), node("ip", "-brief", "link")
    for error, cause in [
        (pod.call("ADD"), "added already"),
        (occupied.call("ADD"), "eth0 already"),
        (occupied.call("ADD", ARGS="IgnoreUnknown=1"), "K8S_POD_NAME"),
        (occupied.call("ADD", NETNS=str(node.netns)), "the node itself"),
        (occupied.call("ADD", NETNS=str(node.folder / "token")), "no network namespace"),
    ]:
        assert (error["code"], cause in error["msg"]) == (4, True), error
    assert (node("ovs-vsctl", "list-ports", "br0"), node("ip", "-brief", "link")) == before
    assert occupied.container not in (node.folder / "state/sandboxes.json").read_text()
    assert connects(node, pod)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("link set eth0 down", "eth0 is down"),
        ("link delete eth0", "is gone|has not been added"),
        ("link set eth0 address 02:00:00:00:00:01", "has the MAC"),
        ("-4 address flush eth0", "lacks the address"),
        ("route delete default", "default route is gone"),
    ],
)
def test_check_finds_damage_in_the_pod(node, damage, fault):
    pod = Pod(node).add()
    assert pod.call("CHECK", {"prevResult": pod.result}) is None
    pod("ip", *damage.split())
    message = pod.call("CHECK", {"prevResult": pod.result})["msg"]
    assert any(words in message for words in fault.split("|"))


def test_check_finds_a_lost_port_and_a_wrong_result(node):
    pod, other = Pod(node).add(), Pod(node).add()
    assert "prevResult lacks" in pod.call("CHECK", {"prevResult": other.result})["msg"]
    node("ovs-vsctl", "del-port", pod.result["interfaces"][0]["name"])
    assert "has no flows" in pod.call("CHECK")["msg"]
    assert pod.call("DEL") is None
    assert pod.call("CHECK")["code"] == 3


def test_bandwidth_is_limited_as_the_runtime_asks(node):
    rates = {"ingressRate": 8_000_000, "egressRate": 2_000_000, "egressBurst": 2**31 - 1}
    pod = Pod(node).add({"runtimeConfig": {"bandwidth": rates}})
    assert "rate 2Mbit" in pod("tc", "qdisc", "show", "dev", "eth0")
    assert "rate 8Mbit" in node("tc", "qdisc", "show", "dev", pod.result["interfaces"][0]["name"])
    assert connects(node, pod)


def test_a_host_port_leads_to_its_pod(site, node):
    container = {"name": "main", "image": "none"}
    container["ports"] = [{"containerPort": PORT, "hostPort": 8080}]
    spec = {"nodeName": node.name, "containers": [container]}
    created = site.plane.request(
        "POST", "/api/v1/namespaces/shop/pods", {"metadata": {"name": "door"}, "spec": spec}
    )
    pod = Pod(node, "door", created["metadata"]["uid"]).add()
    assert connects(site.nodes[1], pod, to=(node.address, 8080))


def test_sandboxes_whose_del_is_lost_are_collected(site, node):
    vanished, deleted, living = (Pod(node).add() for _ in range(3))
    objects.remove_pod(site.plane, f"shop/{deleted.name}")
    unknown = Pod(node, "unknown", "no-such-uid")
    site("ip", "netns", "delete", vanished.container)
    eventually(lambda: not node.traces(vanished.address))
    assert "record" in node.traces(deleted.address), "its runtime still has time"

    refusal = unknown.call("ADD")  # this takes most of that time
    assert (refusal["code"], "no such pod" in refusal["msg"]) == (11, True)
    assert "eth0" not in unknown("ip", "link")

    eventually(lambda: not node.traces(deleted.address), PATIENCE)
    assert connects(node, living)
