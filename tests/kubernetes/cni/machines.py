"""Nodes with a switch and an agent but no kubelet, so that a test can be the container runtime."""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

from ryu_apps.install import names
from ryu_apps.loopback import reserve_port
from ryu_apps.node import kernel
from tests.kubernetes.api import objects
from tests.kubernetes.rig import hub
from tests.node.cni import runtime
from tests.support.site import Shell
from tests.support.waiting import eventually

PATIENCE = 90
PORT = 80
_numbers = count(1)


class Site(Shell):
    """The hub, with ryushift's manifests applied. Its controllers and nodes end with it."""

    def __init__(self, plane, stack: ExitStack):
        self.plane, self.stack = plane, stack
        path = f"{Path(shutil.which('ryushift')).parent}:/usr/sbin:/usr/bin:/sbin:/bin"
        super().__init__([], {"PATH": path, "KUBECONFIG": str(plane.kubeconfig)})
        self.nodes = [Node(self, number) for number in (1, 2)]
        plane.apply(self("ryushift", "kubernetes", "manifests"))
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        objects.add_namespace(plane, "shop")

    def spawn(self, shell: Shell, name: str, *argv, **env) -> subprocess.Popen:
        process = shell.start("ryushift", *argv, log=self.plane.folder / f"{name}.log", **env)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_controller(self) -> subprocess.Popen:
        name = f"controller-{next(_numbers)}"
        options = [f"--{part}-host={hub.ADDRESS}" for part in ("wsapi", "ofp-listen")]
        options += [f"--{part}-port={reserve_port(self.stack)}" for part in _LISTENERS]
        options += ["--kubeconfig", self.plane.kubeconfig]
        home = str(self.plane.folder / name)
        return self.spawn(
            self, name, "controller", *options, RYUSHIFT_NAME=name, RYUSHIFT_HOME=home
        )

    def await_nodes(self) -> None:
        for node in self.nodes:
            node.await_working()


_LISTENERS = "wsapi", "ofp-ssl-listen"


class Node(Shell):
    def __init__(self, site: Site, number: int):
        self.site = site
        self.name, self.address = f"node-{number}", f"{hub.ADDRESS}0{number}"
        self.folder = site.plane.folder / self.name
        self.folder.mkdir()
        netns = f"machine-{next(_numbers)}"
        inside = site.within(netns, OVS_RUNDIR=str(self.folder / "run/openvswitch"))
        super().__init__(inside.prefix, inside.env)
        self.netns = Path("/run/netns", netns)
        site("ip", "netns", "add", netns)
        site.stack.callback(site, "ip", "netns", "delete", netns)
        peer = "peer", "name", "eth0", "netns", netns
        site("ip", "link", "add", netns, "up", "master", hub.BRIDGE, "type", "veth", *peer)
        site.stack.callback(site, "ip", "link", "delete", netns)
        commands = f"link set lo up\nlink set eth0 up\naddress add {self.address}/24 dev eth0\n"
        self("ip", "-batch", "-", input=f"{commands}route add default via {hub.ADDRESS}\n")
        objects.add_node(site.plane, self.name, self.address, f"10.128.{number}.0/24")

    def start_switch(self) -> None:
        options = f"--run-folder={self.folder}/run", "--datapath=userspace"
        self.switch = self.site.spawn(self, f"{self.name}-switch", "node", "switch", *options)
        self.site.stack.callback(self.stop_switch)

    def stop_switch(self) -> None:
        self.switch.terminate()
        self.switch.wait()

    def start_agent(self) -> None:
        """With the rights and the token that its pod would have."""
        plane, token = self.site.plane, self.folder / "token"
        if not token.exists():
            token.write_text(self._token())
            account = {"token": plane.token(names.NAMESPACE, names.AGENT_ACCOUNT)}
            plane.write_kubeconfig(self.name, account)
        (self.folder / "trouble").unlink(missing_ok=True)
        options = [f"--name={self.name}", f"--kubeconfig={self.folder}.kubeconfig"]
        options += [f"--{name}-file={self.folder / name}" for name in ("token", "trouble")]
        for name in ("run", "state", "cni-bin", "cni-conf"):
            options.append(f"--{name}-folder={self.folder / name}")
        self.agent = self.site.spawn(self, self.name, "node", "agent", *options)

    def kill_agent(self) -> None:
        self.agent.kill()
        self.agent.wait()

    def trouble(self) -> str:
        assert self.agent.poll() is None, self.log()
        with suppress(FileNotFoundError):
            return (self.folder / "trouble").read_text()
        return "it has not started"

    def await_working(self) -> None:
        eventually(lambda: not self.trouble(), PATIENCE)

    def log(self) -> str:
        return self.site.plane.log(self.name)

    def traces(self, address: str) -> set[str]:
        """The places that know of a pod's address."""
        port = f"veth{socket.inet_aton(address).hex()}"
        ovs = self("ovs-appctl", "dpctl/dump-conntrack")
        found = {
            "veth": port in self("ip", "link"),
            "port": port in self("ovs-vsctl", "list-ports", "br0"),
            "record": f'"{address}"' in (self.folder / "state/sandboxes.json").read_text(),
            "neighbour": f"{address} " in self("ip", "neighbour"),
            "kernel conntrack": f"={address} " in self("conntrack", "--dump"),
            "OVS conntrack": f"={address}," in ovs,
        }
        return {place for place, knows in found.items() if knows}

    def _token(self) -> str:
        spec = {"nodeName": self.name, "serviceAccountName": names.AGENT_ACCOUNT}
        spec |= {"hostNetwork": True, "containers": [{"name": "agent", "image": "none"}]}
        pod = {"metadata": {"name": self.name}, "spec": spec}
        self.site.plane.request("POST", f"/api/v1/namespaces/{names.NAMESPACE}/pods", pod)
        return self.site.plane.kubectl(
            "create", "token", names.AGENT_ACCOUNT, "-n", names.NAMESPACE,
            f"--audience={names.AUDIENCE}", "--bound-object-kind=Pod",
            f"--bound-object-name={self.name}",
        )  # fmt: skip


class Pod(Shell):
    """A Pod in the API, and a network namespace for it that has yet to be added."""

    def __init__(self, node: Node, name: str = "", uid: str = ""):
        self.node, self.container = node, f"container-{next(_numbers)}"
        self.name, self.netns = name or self.container, Path("/run/netns", self.container)
        self.uid = uid or objects.add_pod(node.site.plane, f"shop/{self.name}", node.name)
        node.site("ip", "netns", "add", self.container)
        inside = node.site.within(self.container)
        super().__init__(inside.prefix, inside.env)

    def call(self, command: str, configuration: dict | None = None, **variables) -> dict | None:
        pod = f"K8S_POD_NAMESPACE=shop;K8S_POD_NAME={self.name};K8S_POD_UID={self.uid}"
        usual = {"COMMAND": command, "CONTAINERID": self.container, "NETNS": str(self.netns)}
        usual |= {"IFNAME": "eth0", "ARGS": f"IgnoreUnknown=1;{pod}"}
        plugin = [self.node.folder / "cni-bin/ryushift"]
        whole = runtime.CONFIGURATION | (configuration or {})
        return runtime.call(plugin, whole, **usual | variables)

    def add(self, configuration: dict | None = None) -> "Pod":
        self.result = self.call("ADD", configuration)
        assert "code" not in self.result, json.dumps(self.result) + self.node.log()
        self.address = self.result["ips"][0]["address"].partition("/")[0]
        return self


def connects(client: Node | Pod, server: Pod, seconds: float = 10, to=None) -> bool:
    """Whether one attempt opens a TCP connection."""
    with kernel.network_at(server.netns):
        listener = socket.create_server(("", PORT))
    with kernel.network_at(client.netns):
        caller = socket.socket()
    with listener, caller:
        caller.settimeout(seconds)
        return caller.connect_ex(to or (server.address, PORT)) == 0
