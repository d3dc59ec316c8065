"""The contenders. Each does the same things to a real, private Open vSwitch, and times them."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks.clusters import Manifest, as_list
from benchmarks.figures import megabytes, seconds
from benchmarks.rig import NODE, SPARE_PORT
from benchmarks.workload import (
    GATEWAY,
    NEW_ACL,
    NEW_POLICY,
    SPARE,
    Host,
    Workload,
    logical_port,
    pod_for,
)
from ryu_apps.analysis.sandbox.switch import Sandbox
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
        """This and `add_acl` undo their change afterwards."""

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
        return self._add(*self.spare(), meanwhile)

    def spare(self) -> tuple[Manifest, str]:
        return logical_port(SPARE), f"logicalports/{SPARE.name}"

    def add_acl(self) -> float:
        return self._add(NEW_ACL, "acls/wide")

    def restart(self) -> float:
        revision = self.api.get("/healthz")["revision"]
        return seconds(lambda: (self.controller.restart(), self._await(revision)))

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
        took = seconds(lambda: replies.append(self.api.apply(manifest)))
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

    def spare(self) -> tuple[Manifest, str]:
        return pod_for(SPARE), f"pods/ns-0/{SPARE.name}"

    def add_acl(self) -> float:
        return self._add(NEW_POLICY, "networkpolicies/ns-0/wide")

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
        addresses = SPARE.name, f"{SPARE.mac} {SPARE.ip}"
        change = ["lsp-add", "ls0", SPARE.name, "--", "lsp-set-addresses", *addresses]
        change += ["--", "lsp-set-port-security", *addresses]
        return self._add(change, ["lsp-del", SPARE.name])

    def add_acl(self) -> float:
        (spec,) = (new.spec for *_, new in drafted(self._cluster, NEW_ACL) if isinstance(new, ACL))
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
        took = seconds(lambda: self.ovn.nbctl("--wait=hv", *change))
        self.ovn.nbctl("--wait=hv", *undo)
        self.ovn.nbctl("--wait=hv", "sync")
        return took
