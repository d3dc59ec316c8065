"""The two-node cluster."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ryu_apps.install.names import NAMESPACE
from tests.kubernetes.rig import images, node_init
from tests.kubernetes.rig.control_plane import ControlPlane
from tests.kubernetes.rig.node import Node
from tests.kubernetes.rig.waiting import PATIENCE, settles


class Cluster(ControlPlane):
    """A control plane and two nodes, which are not Ready until a network is installed."""

    def __init__(self):
        super().__init__(workloads=True)
        self._archive = self.folder / "images.tar"
        self.nodes = {n.name: n for n in (Node(number, self, self._archive) for number in (1, 2))}

    def __enter__(self):
        with ThreadPoolExecutor() as pool:
            assembled = pool.submit(images.write_archive, self._archive)
            super().__enter__()
        with self._held:
            assembled.result()
            for node in self.nodes.values():
                self._held.enter_context(node)
            settles(self._are_nodes_registered, True)
            self._archive.unlink()
            self._held = self._held.pop_all()
        return self

    def install_ryushift(self, *options: str) -> None:
        """`ryushift kubernetes manifests OPTIONS | kubectl apply -f -`, and wait until it runs."""
        self.apply(self.ryushift("kubernetes", "manifests", "--image", images.RYUSHIFT, *options))
        try:
            self.wait_for_ryushift()
            self._wait_for_nodes()
        except AssertionError as error:
            raise AssertionError(f"ryushift did not start: {error}\n{self.report()}") from None

    def install_dns(self) -> None:
        self.apply(Path(__file__).with_name("dns.yaml").read_text())

    def install_reference_bridge(self) -> None:
        """Use CNI's `bridge` plugin, with routes between the nodes: no Services and no policy."""
        subnets = self._pod_subnets()
        for node in self.nodes.values():
            for other in self.nodes.values():
                if other is not node:
                    node.run("ip", "route", "add", subnets[other.name], "via", other.address)
            plugins = [reference_bridge(subnets[node.name])]
            network = json.dumps({"cniVersion": "1.0.0", "name": "reference", "plugins": plugins})
            node.path(node_init.CNI_CONFIGURATION / "10-bridge.conflist").write_text(network)
        self._wait_for_nodes()

    def wait_for_ryushift(self) -> None:
        """Wait until every controller, switch and agent that is asked for is Ready."""

        def unready():
            workloads = self.get("-n", NAMESPACE, "deployments,daemonsets")["items"]
            return [
                each["metadata"]["name"]
                for each in workloads
                if each["status"].get("readyReplicas", each["status"].get("numberReady", 0))
                != each["spec"].get("replicas", len(self.nodes))
            ]

        settles(unready, [])

    def wait_for_rollout(self, namespace: str, workload: str) -> None:
        self.kubectl("rollout", "status", "-n", namespace, workload, f"--timeout={PATIENCE}s")

    def ryushift(self, *arguments: str) -> str:
        """What a `ryushift` command prints, run with the administrator's kubeconfig."""
        command = ["ryushift", *arguments, "--kubeconfig", self.kubeconfig]
        done = subprocess.run(command, capture_output=True, text=True)
        assert not done.returncode, f"ryushift {arguments}: {done.stderr}{done.stdout}"
        return done.stdout

    def report(self) -> str:
        """What somebody who looks into a failure asks for first."""
        questions = [
            ["get", "nodes,pods", "--all-namespaces", "-o", "wide"],
            ["get", "events", "--all-namespaces", "--field-selector=type=Warning"],
        ]
        for pod in self.kubectl("get", "pods", "-n", NAMESPACE, "-o", "name", check=False).split():
            logs = ["logs", "-n", NAMESPACE, pod, "--all-containers", "--tail=40"]
            questions += [logs, [*logs, "--previous"]]
        answers = ((" ".join(each), self.kubectl(*each, check=False)) for each in questions)
        return "\n".join(f"$ kubectl {asked}\n{said[-6000:]}" for asked, said in answers if said)

    def _pod_subnets(self) -> dict[str, str | None]:
        nodes = self.request("GET", "/api/v1/nodes")["items"]
        return {node["metadata"]["name"]: node["spec"].get("podCIDR") for node in nodes}

    def _are_nodes_registered(self) -> bool:
        for node in self.nodes.values():
            node.require_running()
        return all(map(self._pod_subnets().get, self.nodes))

    def _wait_for_nodes(self) -> None:
        self.kubectl("wait", "nodes", "--all", "--for=condition=Ready", f"--timeout={PATIENCE}s")


def reference_bridge(subnet: str) -> dict:
    """The configuration of CNI's `bridge` plugin."""
    addresses = {"type": "host-local", "subnet": subnet}
    return {"type": "bridge", "isDefaultGateway": True, "ipam": addresses}
