"""ryushift's own pods in a cluster, and what they keep on a node."""

import json
import re
from base64 import b64decode
from urllib.parse import urlsplit

from ryu_apps.install.names import LEASE, NAMESPACE, SECRET, URL_ANNOTATION
from tests.kubernetes.rig.cluster import Cluster
from tests.kubernetes.rig.node import Node
from tests.kubernetes.rig.waiting import settles

PLUGIN = "/opt/cni/bin/ryushift"
IN_OVS = "env", "OVS_RUNDIR=/run/ryushift/openvswitch"
"""What to put before a command of Open vSwitch, on a node."""


class Installation:
    """A `component` is `controller`, `agent` or `switch`."""

    def __init__(self, cluster: Cluster):
        self.cluster = cluster

    def pod(self, component: str, node: Node) -> dict:
        pods = self._get("pods", f"--field-selector=spec.nodeName={node.name}")["items"]
        [pod] = (p for p in pods if p["metadata"]["name"].startswith(f"ryushift-{component}-"))
        return pod

    def leader_url(self) -> str:
        return self._get("lease", LEASE)["metadata"]["annotations"][URL_ANNOTATION]

    def leader(self) -> Node:
        address = urlsplit(self.leader_url()).hostname
        return next(node for node in self.cluster.nodes.values() if node.address == address)

    def secret(self) -> dict[str, str]:
        data = self._get("secret", SECRET)["data"]
        return {name: b64decode(value).decode() for name, value in data.items()}

    def signal(self, component: str, node: Node, signal: str) -> None:
        container = self._status(component, node)["containerID"].removeprefix("containerd://")
        node.run("ctr", "--namespace=k8s.io", "tasks", "kill", f"--signal={signal}", container)

    def kill(self, component: str, node: Node) -> None:
        """End it without warning, and wait until the kubelet has it running and Ready again."""
        restarts = self._status(component, node)["restartCount"]
        self.signal(component, node, "SIGKILL")

        def is_back():
            status = self._status(component, node)
            return status["restartCount"] > restarts and status["ready"]

        settles(is_back, True)

    def scale_controllers(self, replicas: int) -> None:
        scale = "scale", "deployment/ryushift-controller", f"--replicas={replicas}"
        self.cluster.kubectl("-n", NAMESPACE, *scale)
        settles(lambda: len(self._get("pods")["items"]), replicas + 2 * len(self.cluster.nodes))
        self.cluster.wait_for_ryushift()

    def holdings(self, node: Node) -> dict[str, set[str]]:
        """All that a pod can have on its node. Connections come and go, so they are apart."""
        state = json.loads(node.path("/var/lib/ryushift-cni/sandboxes.json").read_text())
        flows = "-OOpenFlow15", "--no-stats", "--no-names", "dump-flows", "br0"
        return {
            "ports": set(_ovs(node, "vsctl", "list-ports", "br0")),
            "flows": set(_ovs(node, "ofctl", *flows)),
            "devices": {link["ifname"] for link in json.loads(node.run("ip", "-j", "link"))},
            "addresses": {sandbox["address"] for sandbox in state["sandboxes"]},
            "rules": set(node.run("nft", "--stateless", "list", "ruleset").split()),
        }

    def tracked_addresses(self, node: Node) -> set[str]:
        """Those in any conntrack entry, of Open vSwitch or of the kernel."""
        entries = [*_ovs(node, "appctl", "dpctl/dump-conntrack"), node.run("conntrack", "-L")]
        return set(re.findall(r"\d+\.\d+\.\d+\.\d+", " ".join(entries)))

    def _status(self, component: str, node: Node) -> dict:
        return self.pod(component, node)["status"]["containerStatuses"][0]

    def _get(self, *arguments: str) -> dict:
        return self.cluster.get("-n", NAMESPACE, *arguments)


def _ovs(node: Node, program: str, *arguments: str) -> list[str]:
    return node.run(*IN_OVS, f"ovs-{program}", *arguments).splitlines()
