"""A real API server and two nodes. It needs root, so it runs only when named, and alone."""

from __future__ import annotations

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from itertools import count
from pathlib import Path

import urllib3

from benchmarks.figures import PAUSE_SECONDS, Figure, sampled
from ryu_apps.loopback import reserve_port
from tests.kubernetes.rig.cluster import Cluster, reference_bridge
from tests.kubernetes.rig.control_plane import ControlPlane
from tests.kubernetes.rig.installation import IN_OVS
from tests.kubernetes.rig.node import Node
from tests.kubernetes.rig.node_init import CNI_PROGRAMS
from tests.kubernetes.rig.workloads import Namespace, from_app, manifest, pod, policy
from tests.support.waiting import eventually

RUNS = 100
NODES, PODS_PER_NODE = 100, 100
TIMED = 'began=$EPOCHREALTIME; "$0" >&2 && echo $began $EPOCHREALTIME'
AUDIT = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "users": ["follower"], "verbs": ["list"]}],
}


def measure() -> Iterator[Figure]:
    with Cluster() as cluster:
        cluster.install_ryushift()
        with Namespace(cluster, "shop") as shop:
            apps = [(app, node) for app in ("web", "db") for node in (1, 2)]
            shop.start(*(pod(f"{app}-{node}", node, app=app) for app, node in apps))
            shop.apply(policy("db", "db", ingress=[from_app("web", 80)]))
            yield _policies(shop)
            yield from _adds(shop)
    yield from _first_list()


def _policies(shop: Namespace) -> Figure:
    """Each switch tells a monitor of a flow at the moment that it confirms it to the controller."""
    path = f"/apis/networking.k8s.io/v1/namespaces/{shop.name}/networkpolicies"
    ports = count(10_000, 2)

    def one() -> float:
        port = next(ports)
        time.sleep(PAUSE_SECONDS)
        shop.cluster.request(
            "POST", path, policy(f"p{port}", "db", ingress=[from_app("web", port)])
        )
        began = time.perf_counter()
        for monitor in monitors:
            _read_until(monitor, "event=ADDED", f"reg6={socket.IPPROTO_TCP << 16 | port:#x}/")
        return time.perf_counter() - began

    with ExitStack() as started:
        monitors = [_monitor(started, node) for node in shop.cluster.nodes.values()]
        samples = sampled(one, RUNS)
    return Figure("a policy, from the API's reply to flows on both nodes", samples, 20)


def _monitor(started: ExitStack, node: Node) -> subprocess.Popen:
    command = [*node.entering, *IN_OVS, "ovs-ofctl", "--timeout=120", "-OOpenFlow15", "monitor"]
    monitor = subprocess.Popen(
        [*command, "br0", "watch:"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    started.callback(monitor.stdout.close)  # it ends at its next write, or with its node
    _read_until(monitor, "event=")
    return monitor


def _read_until(monitor: subprocess.Popen, *words: str) -> None:
    line = ""
    for line in monitor.stdout:
        if all(word in line for word in words):
            return
    raise RuntimeError(f"ovs-ofctl monitor has ended: {line}")


def _adds(shop: Namespace) -> Iterator[Figure]:
    """The kubelet is stopped, and each plugin is called as containerd calls it, in turn."""
    node = shop.cluster.nodes["node-1"]
    node.pause_kubelet()
    plugins = [{"type": "ryushift"}, reference_bridge("10.99.0.0/16")]
    numbers = count()

    def add(plugin: dict) -> float:
        name = f"new-{next(numbers)}"
        pods = f"/api/v1/namespaces/{shop.name}/pods"
        uid = shop.cluster.request("POST", pods, pod(name, 1, app="db"))["metadata"]["uid"]
        node.run("ip", "netns", "add", name)
        variables = {
            "COMMAND": "ADD",
            "CONTAINERID": name,
            "NETNS": f"/run/netns/{name}",
            "IFNAME": "eth0",
            "PATH": CNI_PROGRAMS,
            "ARGS": f"IgnoreUnknown=1;K8S_POD_NAMESPACE={shop.name};K8S_POD_NAME={name};"
            f"K8S_POD_UID={uid}",
        }
        environment = [f"CNI_{variable}={value}" for variable, value in variables.items()]
        command = (
            "env",
            "LC_ALL=C",
            *environment,
            "bash",
            "-c",
            TIMED,
            CNI_PROGRAMS / plugin["type"],
        )
        configuration = json.dumps({"cniVersion": "1.0.0", "name": plugin["type"], **plugin})
        time.sleep(PAUSE_SECONDS)
        began, ended = map(float, node.run(*command, input=configuration).split())
        return ended - began

    ours, reference = zip(*sampled(lambda: list(map(add, plugins)), RUNS), strict=True)
    yield Figure("ADD as a whole process, of a pod that policies select", ours, 30)
    yield Figure("  the reference `bridge` with `host-local`, and no policy", reference)


def _first_list() -> Iterator[Figure]:
    """The API server's audit log says when a new controller first asks for a list."""
    with tempfile.TemporaryDirectory() as folder:
        rules, log = Path(folder, "audit.json"), Path(folder, "audit.log")
        rules.write_text(json.dumps(AUDIT))
        with ControlPlane(f"--audit-policy-file={rules}", f"--audit-log-path={log}") as plane:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda number: _fill_node(plane, number), range(NODES)))
            kubeconfig = plane.kubeconfig_of_user("follower", "system:masters")

            def one() -> tuple[float, float]:
                known, started = len(log.read_text().splitlines()), time.time()
                served = _follow(kubeconfig)
                asked = json.loads(log.read_text().splitlines()[known])["requestReceivedTimestamp"]
                asked = datetime.fromisoformat(asked.replace("Z", "+00:00")).timestamp()
                return served - asked, served - started

            listing, whole = zip(*sampled(one, 7), strict=True)
    name = f"the first list of {NODES * PODS_PER_NODE:,} pods, until REST serves them"
    yield Figure(name, listing, 2, "s")
    yield Figure("  with the start of the controller's process", whole, unit="s")


def _fill_node(plane: ControlPlane, number: int) -> None:
    """One node, and one namespace with a policy and with that node's running pods."""
    node = manifest("v1", "Node", f"node-{number}", {"podCIDR": f"10.128.{number}.0/24"})
    node["status"] = {"addresses": [{"type": "InternalIP", "address": f"192.0.2.{number + 1}"}]}
    plane.request("POST", "/api/v1/nodes", node)
    plane.request("POST", "/api/v1/namespaces", manifest("v1", "Namespace", f"ns-{number}", {}))
    policies = f"/apis/networking.k8s.io/v1/namespaces/ns-{number}/networkpolicies"
    plane.request("POST", policies, policy("db", "app-0", ingress=[from_app("app-1", 80)]))
    pods = f"/api/v1/namespaces/ns-{number}/pods"
    for n in range(PODS_PER_NODE):
        plane.request("POST", pods, pod(f"pod-{n}", number, app=f"app-{n % 10}"))
        status = {"phase": "Running", "podIP": f"10.128.{number}.{n + 2}"}
        plane.request("PATCH", f"{pods}/pod-{n}/status", {"status": status})


def _follow(kubeconfig: Path) -> float:
    """Start a controller, and return the time at which it first serves the last pod."""
    with ExitStack() as held:
        rest, openflow = reserve_port(held), reserve_port(held)
        home = held.enter_context(tempfile.TemporaryDirectory())
        command = ["env", f"RYUSHIFT_HOME={home}", "ryushift", "controller"]
        command += [f"--kubeconfig={kubeconfig}", f"--wsapi-port={rest}"]
        controller = subprocess.Popen(
            [*command, f"--ofp-tcp-listen-port={openflow}"], stderr=subprocess.DEVNULL
        )
        held.callback(controller.wait)
        held.callback(controller.terminate)
        url = f"http://127.0.0.1:{rest}/v1/pods/ns-{NODES - 1}/pod-{PODS_PER_NODE - 1}"

        def is_served() -> bool:
            try:
                return urllib3.request("GET", url, retries=False, timeout=60).status == 200
            except urllib3.exceptions.HTTPError:
                return False

        eventually(is_served, 120)
        return time.time()
