"""The lab keeps the shape of the controller's cluster."""

import signal
import sys
from itertools import combinations

import pytest

from ryu_apps.errors import InvalidError, NotFoundError, UnavailableError
from ryu_apps.lab.handle import Probe
from tests.support.waiting import eventually

LONG_NODE = "ip-10-0-143-201.eu-central-1.compute.internal"
CLUSTER = f"""
apiVersion: network.openshift.io/v1
kind: HostSubnet
metadata: {{name: near}}
hostIP: 172.16.5.4
---
apiVersion: network.openshift.io/v1
kind: HostSubnet
metadata: {{name: {LONG_NODE}}}
hostIP: 10.0.143.201
---
apiVersion: v1
kind: Pod
metadata: {{name: client}}
spec: {{nodeName: near}}
"""


def pod(name, node="near", ports=(80,), annotations=None, **spec):
    container = {"name": "main", "ports": [{"containerPort": port} for port in ports]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": {"nodeName": node, "containers": [container], **spec},
    }


def outside(name, ip):
    spec = {"ip": ip, "ports": [443]}
    return {
        "apiVersion": "ryushift.io/v1",
        "kind": "ExternalHost",
        "metadata": {"name": name},
        "spec": spec,
    }


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(CLUSTER)


def fetch(lab, address, port=80):
    return lab.run("default/client", "curl", "-sm10", f"{address}:{port}").stdout


def test_a_pod_just_applied_answers_with_its_name_and_the_caller(lab):
    name = "web.with-a-name-far-longer-than-any-interface-could-have-0123456789"
    lab.api.apply(pod(name, LONG_NODE))
    answer = fetch(lab, lab.address(f"default/{name}"))
    assert answer == f"default/{name} answers {lab.address('default/client')}\n"


def test_a_deleted_pod_goes_with_its_port_and_its_processes(lab):
    lab.apply(pod("doomed"))
    port = lab.api.get("/v1/pods/default/doomed")["status"]["port"]
    sleeper = lab.popen("default/doomed", "sh", "-c", "echo here; exec sleep 600")
    assert sleeper.stdout.readline() == "here\n"
    assert port in lab.run("near", "ovs-vsctl", "list-ports", "br0").stdout

    lab.api.delete("/v1/pods/default/doomed", wait=True)
    assert port not in lab.run("near", "sh", "-c", "ovs-vsctl list-ports br0; ip link").stdout
    sleeper.communicate()
    assert sleeper.returncode == -signal.SIGKILL
    with pytest.raises(NotFoundError, match="default/doomed"):
        lab.run("default/doomed", "true")


def test_new_ports_open_without_disturbing_the_pod(lab):
    lab.apply(pod("changing"))
    address = lab.address("default/changing")
    namespace = lab.run("default/changing", "readlink", "/proc/self/ns/net").stdout
    lab.apply(pod("changing", ports=[81]))
    assert lab.probe("default/client", address, port=81).name == "default/changing"
    assert lab.probe("default/client", address, port=80).outcome == "refused"
    assert lab.run("default/changing", "readlink", "/proc/self/ns/net").stdout == namespace


def test_a_pod_moves_to_another_node(lab):
    lab.apply(pod("nomad"))
    before = lab.address("default/nomad")
    lab.apply(pod("nomad", LONG_NODE))
    assert lab.address("default/nomad") != before
    assert lab.connects("default/client", "default/nomad", port=80)


def test_a_node_comes_changes_its_address_and_goes(lab):
    node = {
        "apiVersion": "network.openshift.io/v1",
        "kind": "HostSubnet",
        "metadata": {"name": "new"},
    }
    for address in ("198.18.0.9", "198.19.7.7"):
        lab.api.apply({**node, "hostIP": address})
        lab.apply(pod("settler", "new"))
        assert lab.address("new") == address
        assert lab.pings("default/client", "default/settler")
        assert lab.pings("near", "new")

    lab.api.delete("/v1/pods/default/settler")
    lab.api.delete("/v1/nodes/new", wait=True)
    assert "new" not in {endpoint.name for endpoint in lab.inventory().endpoints}
    assert lab.run("near", "pgrep", "-cx", "ovs-vswitchd").stdout == "2\n"


def test_an_external_host_comes_moves_and_goes(lab):
    for address in ("203.0.113.77", "100.64.3.3"):
        lab.apply(outside("far", address))
        assert fetch(lab, address, 443) == "far answers 172.16.5.4\n"
    assert lab.pings("far", "default/client")
    lab.api.delete("/v1/externalhosts/far")
    assert not lab.pings("default/client", "100.64.3.3")


def test_a_host_network_pod_lives_on_its_node(lab):
    lab.apply(pod("exporter", LONG_NODE, ports=[9100, 53], hostNetwork=True))
    assert fetch(lab, "10.0.143.201", 53).startswith("default/exporter answers")
    assert fetch(lab, "10.0.143.201", 9100).startswith("default/exporter answers")
    assert "br0" in lab.run("default/exporter", "ovs-vsctl", "list-br").stdout


def test_pods_have_openshifts_routes_or_only_a_gateway(lab):
    lab.apply(pod("vm", annotations={"ryushift.io/routes": "gateway"}))

    def routes(name):
        return {line.split()[0] for line in lab.run(name, "ip", "route").stdout.splitlines()}

    assert routes("default/client") > {"default", "10.128.0.0/14", "172.30.0.0/16", "224.0.0.0/4"}
    assert routes("default/vm") == {"default"}
    assert lab.pings("default/vm", "default/client")


def test_a_further_cluster_range_is_routed_by_running_pods_and_nodes(lab):
    ranges = [{"CIDR": "10.128.0.0/14"}, {"CIDR": "10.200.0.0/16"}]
    lab.apply({**lab.api.get("/v1/clusternetworks/default"), "clusterNetworks": ranges})
    assert "10.200.0.0/16 dev eth0" in lab.run("default/client", "ip", "route").stdout
    assert "10.200.0.0/16 dev tun0" in lab.run("near", "ip", "route").stdout


def test_a_pods_command_has_its_declared_port(lab, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    command = f"exec {sys.executable} -m http.server --directory {tmp_path} 80"
    lab.apply(pod("own", annotations={"ryushift.io/command": command}))
    assert eventually(lambda: fetch(lab, lab.address("default/own"))) == "mine"


def test_every_protocol_is_probed_even_on_undeclared_ports(lab):
    lab.apply(pod("target", LONG_NODE, ports=[]))
    ends = "default/client", "default/target"
    probes = [Probe(*ends, 7, protocol, 4000) for protocol in ("tcp", "udp", "sctp", "icmp")]
    assert [answer.outcome for answer in lab.probe_all(probes, timeout=10)] == ["answered"] * 4
    assert lab.probe("default/client", lab.address("default/target"), port=7).outcome == "refused"


def test_a_large_batch_of_probes_leaves_the_kernels_shared_arp_table_empty(lab):
    names = [f"crowd-{number}" for number in range(22)]
    lab.apply({"apiVersion": "v1", "kind": "List", "items": [pod(name) for name in names]})
    probes = [Probe(f"default/{one}", f"default/{to}") for one, to in combinations(names, 2)]
    assert all(answer.answered for answer in lab.probe_all(probes, timeout=10))
    assert lab.run("default/crowd-9", "ip", "neighbour").stdout == ""


def test_full_sized_tcp_crosses_the_tunnel(lab):
    lab.apply(pod("sink", LONG_NODE))
    upload = ["curl", "-sm30", "-HExpect:", "--data-binary", "@-", lab.address("default/sink")]
    assert lab.run("default/client", *upload, input="x" * 200_000).returncode == 0
    ping = ["ping", "-c1", "-W10", "-Mdo", lab.address("default/sink"), "-s"]
    assert lab.run("default/client", *ping, 1422).returncode == 0
    assert lab.run("default/client", *ping, 1423).returncode != 0


@pytest.mark.parametrize(
    "how", [{"port": 70000}, {"port": 80, "protocol": "quic"}, {"size": 10**6}]
)
def test_a_senseless_probe_is_refused(lab, how):
    with pytest.raises(InvalidError):
        lab.probe("default/client", "near", **how)


def test_a_pod_that_cannot_be_made_is_reported_and_the_lab_carries_on(lab):
    lab.run("near", "ip", "link", "add", "name", "taken", "type", "bridge", check=True)
    with pytest.raises(UnavailableError, match="File exists"):
        lab.apply(pod("odd", annotations={"ryushift.io/port": "taken"}))
    assert lab.pings("default/client", "near")
    lab.api.delete("/v1/pods/default/odd")
    lab.sync()


def test_tunnels_stay_open_while_a_nodes_devices_change(lab):
    lab.apply(pod("steady", LONG_NODE))
    for _ in range(60):
        with lab.capture(LONG_NODE):  # the device turns promiscuous, and OVS reconfigures
            assert lab.pings("default/client", "default/steady", timeout=10)


def test_a_switch_stops_and_starts(lab):
    lab.apply(pod("behind", LONG_NODE))
    lab.stop_switch(LONG_NODE)
    assert not lab.pings("default/client", "default/behind")
    lab.start_switch(LONG_NODE)
    assert eventually(lambda: lab.pings("default/client", "default/behind"))
    assert lab.pings("default/behind", LONG_NODE)


def test_the_lab_works_without_its_controller_and_follows_it_when_it_returns(lab):
    lab.apply(pod("early", LONG_NODE))
    lab.controller.kill()
    assert lab.pings("default/client", "default/early")
    lab.controller.start()
    lab.apply(pod("late"))
    assert eventually(lambda: lab.pings("default/late", "default/early"))
