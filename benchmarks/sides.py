"""The contenders. Each does the same things to a real, private Open vSwitch, and times them."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from threading import Thread

from benchmarks.clusters import Manifest, as_list, pod
from benchmarks.figures import after_pause, megabytes, seconds
from benchmarks.rig import NODE, SPARE_PORT
from benchmarks.workload import (
    GATEWAY,
    Host,
    Workload,
    logical_port,
    new_acl,
    new_host,
    new_policy,
)
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.node.vswitchd import keep_awake
from ryu_apps.resources.ovn.acls import ACL
from tests.support.controller import Controller
from tests.support.manifests import cluster_of, drafted
from tests.support.ovn import SERVING, Ovn
from tests.support.ovn_rows import acl_action, acl_match, northbound_rows

PATIENCE = 600


class Side(ExitStack, ABC):
    """On entry it has its nodes, and its switch has its ports. Timings are in seconds."""

    bridge = "br-int"
    own_ports: tuple[str, ...] = ()

    def __init__(self, workload: Workload) -> None:
        super().__init__()
        self.workload = workload
        self._numbers = count()

    def __enter__(self) -> Side:
        super().__enter__()
        self.switch = self.enter_context(Sandbox())
        self.switch.add_bridge(self.bridge)
        ports = [*self.own_ports, SPARE_PORT, *self.workload.local]
        self.switch.add_ports(self.bridge, {name: number for number, name in enumerate(ports, 1)})
        self.start()
        return self

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def load(self) -> float: ...

    @abstractmethod
    def add_port(self) -> float:
        """This and `add_acl` make a change that is new to the process, and undo it afterwards."""

    @abstractmethod
    def add_acl(self) -> float: ...

    @abstractmethod
    def restart(self) -> float: ...

    @abstractmethod
    def trace(self, source: Host, target: Host, port: int = 80) -> float: ...

    @abstractmethod
    def pids(self) -> list[int]: ...

    def flow_count(self) -> int:
        return self.switch.call("bridge/dump-flows", self.bridge).count("\n")

    def memory(self) -> float:
        """Resident MiB, without Open vSwitch."""
        return sum(map(megabytes, self.pids()))


class BrInt(Side):
    own_ports = ("genev0",)
    description = f"{NODE}/br-int"

    def start(self) -> None:
        self.controller = self.enter_context(Controller())
        self.api = self.controller.api
        self.api.apply(as_list(self.workload.node_manifests()))
        self.switch.vsctl(
            *("set", "Bridge", self.bridge, f"other_config:dp-desc={self.description}", "--"),
            *("set-controller", self.bridge, self.controller.target),
        )
        # As on our nodes: the shortest wait and the longest queue that OVS allows.
        settings = "max_backoff=1000", "controller_queue_size=512"
        self.switch.vsctl("set", "Controller", self.bridge, *settings)

    def manifests(self) -> str:
        return as_list(self.workload.logical_manifests())

    def load(self) -> float:
        text = self.manifests()
        return seconds(lambda: self._await(self.api.apply(text, timeout=PATIENCE)["revision"]))

    def add_port(self, meanwhile: Callable[[], object] = lambda: None) -> float:
        return self._add(*self.spare(next(self._numbers)), meanwhile)

    def spare(self, number: int) -> tuple[Manifest, str]:
        one = new_host(number)
        return logical_port(one, port=SPARE_PORT), f"logicalports/{one.name}"

    def add_acl(self) -> float:
        number = next(self._numbers)
        return self._add(new_acl(number), f"acls/wide-{number}")

    def restart(self) -> float:
        revision = self.api.get("/healthz")["revision"]
        agent = Thread(target=keep_awake, args=[self.switch.control_socket])
        agent.start()  # as a node's agent does when it loses the controller
        took = seconds(lambda: (self.controller.restart(), self._await(revision)))
        agent.join()
        return took

    def trace(self, source: Host, target: Host, port: int = 80) -> float:
        results, ends = [], {"from_": self.name_of(source), "to": self.name_of(target)}
        took = seconds(lambda: results.append(self.api.get("/v1/trace", **ends, port=port)))
        if results[0]["verdict"] != "delivered":
            raise AssertionError(results[0]["reason"])
        return took

    def pids(self) -> list[int]:
        return [self.controller.process.pid]

    def name_of(self, one: Host) -> str:
        return one.name

    def _add(
        self, manifest: Manifest, path: str, meanwhile: Callable[[], object] = lambda: None
    ) -> float:
        replies = []
        took = after_pause(lambda: replies.append(self.api.apply(manifest)))
        if not replies[0]["changed"] or any(one["node"] == NODE for one in replies[0]["pending"]):
            raise AssertionError(f"the change did not reach the switch: {replies[0]}")
        meanwhile()
        self.api.delete(f"/v1/{path}", wait=True)
        return took

    def _await(self, revision: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while not any(
            (one["node"], one["bridge"]) == (NODE, self.bridge)
            and one["connected"]
            and (one["revision"] or 0) >= revision
            for one in self.api.get("/v1/switches")["items"]
        ):
            if time.monotonic() > deadline:
                raise AssertionError(f"the switch was not programmed:\n{self.controller.log}")
            time.sleep(0.01)


class Br0(BrInt):
    bridge, own_ports, description = "br0", ("vxlan0", "tun0"), NODE

    def manifests(self) -> str:
        return as_list(self.workload.pod_manifests())

    def spare(self, number: int) -> tuple[Manifest, str]:
        made = pod("ns-0", f"new-{number}", NODE, f"new-{number}", SPARE_PORT)
        made["status"] = {"podIP": f"10.128.1.{1 + number % 250}"}
        return made, f"pods/ns-0/new-{number}"

    def add_acl(self) -> float:
        number = next(self._numbers)
        return self._add(new_policy(number), f"networkpolicies/ns-0/wide-{number}")

    def name_of(self, one: Host) -> str:
        return f"ns-{one.switch}/{one.name}"


class RealOvn(Side):
    """Its clients are daemons, and we call them over their sockets: no process is started."""

    def start(self) -> None:
        workload, self._tracing = self.workload, False
        self._cluster = cluster_of(*workload.node_manifests(), *workload.logical_manifests())
        names = [SPARE_PORT, *workload.local]
        claims = (("--", "set", "Interface", one, f"external_ids:iface-id={one}") for one in names)
        self.switch.vsctl(*(word for claim in claims for word in claim))
        self.ovn = self.enter_context(Ovn())
        for name, address in workload.nodes.items():
            if name != NODE:
                self.ovn.declare_node(name, address)
        self.ovn.add_node(self.switch, NODE, workload.nodes[NODE])

    def load(self) -> float:
        """The other nodes' ports are bound afterwards, off the clock."""
        rows = northbound_rows(self._cluster)
        took = seconds(lambda: self.ovn.load(rows, wait="hv"))
        self.ovn.bind({one.name: one.node for one in self.workload.hosts if one.node != NODE})
        return took

    def add_port(self) -> float:
        one = new_host(next(self._numbers))
        self.switch.vsctl("set", "Interface", SPARE_PORT, f"external_ids:iface-id={one.name}")
        addresses = one.name, f"{one.mac} {one.ip}"
        change = ["lsp-add", "ls0", one.name, "--", "lsp-set-addresses", *addresses]
        change += ["--", "lsp-set-port-security", *addresses]
        return self._add(change, ["lsp-del", one.name])

    def add_acl(self) -> float:
        changes = drafted(self._cluster, new_acl(next(self._numbers)))
        (spec,) = (new.spec for *_, new in changes if isinstance(new, ACL))
        rule = [spec.port_group, spec.direction, str(spec.priority), acl_match(spec)]
        return self._add(["acl-add", *rule, acl_action(spec)], ["acl-del", *rule])

    def restart(self) -> float:
        return seconds(self.ovn.restart_controller)

    def trace(self, source: Host, target: Host, port: int = 80) -> float:
        if not self._tracing:
            self.ovn.start_tracer()
            self._tracing = True
        next_hop = target if source.switch == target.switch else GATEWAY
        flow = (
            f'inport == "{source.name}" && eth.src == {source.mac} && eth.dst == {next_hop.mac} &&'
            f" ip4.src == {source.ip} && ip4.dst == {target.ip} && ip.ttl == 64 &&"
            f" tcp.dst == {port}"
        )
        results = []
        took = seconds(lambda: results.append(self.ovn.trace("--detailed", flow)))
        if f'output to "{target.name}"' not in results[0]:
            raise AssertionError(results[0])
        return took

    def pids(self) -> list[int]:
        return list(map(self.ovn.pid, SERVING))

    def _add(self, change: list[str], undo: list[str]) -> float:
        took = after_pause(lambda: self.ovn.nbctl("--wait=hv", *change))
        self.ovn.nbctl("--wait=hv", *undo)
        self.ovn.nbctl("--wait=hv", "sync")
        return took
