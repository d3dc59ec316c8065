"""The life of the node's sandboxes: ADD, CHECK, DEL, and collecting those whose DEL was lost."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import msgspec

from ryu_apps.errors import UnavailableError
from ryu_apps.node.cni import ports
from ryu_apps.node.cni.ipam import Ipam
from ryu_apps.node.cni.ports import PodNetwork
from ryu_apps.node.cni.protocol import Call, CniError, Code, result
from ryu_apps.node.host.namespaces import OpenedNamespace
from ryu_apps.node.network import DEVICE
from ryu_apps.node.vswitchd import Vswitchd
from ryu_apps.resources.kubernetes.sandboxes import Sandbox, SandboxReply

log = logging.getLogger(__name__)

GONE_SECONDS = 30
"""How long the runtime has to send its DEL, once a pod has left the API or finished."""
PATIENCE_SECONDS = 15
"""How long an ADD waits for the node to be set up, and then for a controller to take the call."""
_RETRY_SECONDS = 0.1


class Api(Protocol):
    due: threading.Event

    def put(self, path: str, body: Any) -> Any: ...


class Sandboxes:
    """Any thread may call. The calls about one container take turns."""

    def __init__(self, node: str, ipam: Ipam, switch: Vswitchd, api: Api) -> None:
        self.trouble = "the agent is starting"
        """Why the node does not work, for an ADD to say."""
        self.added = threading.Event()
        """Set at each ADD, for work that need not hold it up."""
        self._node, self._ipam, self._switch, self._api = node, ipam, switch, api
        self._pods: PodNetwork | None = None
        self._busy: set[str] = set()
        self._changed = threading.Condition()
        self._gone_since: dict[str, float] = {}
        self._overdue: set[str] = set()

    def use(self, pods: PodNetwork, *, is_new: bool) -> None:
        """Plug pods into this switch from now on. If it `is_new`, put its ports right first."""
        with self._changed:
            if is_new or not self._pods:
                idle = (one for one in self._ipam.sandboxes if one.container not in self._busy)
                ports.mend(pods.switch, [one.address for one in idle])
            self._pods = pods
            self._changed.notify_all()

    def add(self, call: Call, inside: OpenedNamespace) -> dict[str, Any]:
        """Returns once the pod's flows are confirmed. After a failure, nothing is left of it."""
        pod, pods = call.pod(), self._await_set_up()
        with self._turn(call.container), ExitStack() as undo:
            if self._ipam.find(call.container):
                problem = f"CNI_CONTAINERID {call.container} has been added already"
                raise CniError(Code.INVALID_VARIABLE, problem)
            sandbox = self._ipam.allocate(call.container, pod, pods.node.subnet, ports.is_plugged)
            undo.callback(self._remove, sandbox)
            ports.plug(pods, inside, sandbox.address, call.configuration.bandwidth)
            self._await_flows(sandbox)
            undo.pop_all()
        self.added.set()
        return result(call, sandbox, pods.prefix_length, pods.routes)

    def check(self, call: Call, inside: OpenedNamespace) -> None:
        pods, earlier = self._await_set_up(), call.configuration.prev_result
        with self._turn(call.container):
            if not (sandbox := self._ipam.find(call.container)):
                raise CniError(Code.UNKNOWN_CONTAINER, f"{call.container} has not been added")
            faults = list(ports.faults(pods, inside, sandbox.address))
        if earlier and not any(ip.address.startswith(f"{sandbox.address}/") for ip in earlier.ips):
            faults.append(f"prevResult lacks its address, {sandbox.address}")
        if faults:
            raise CniError(Code.NOT_AS_ADDED, f"{_named(sandbox)}: {'; '.join(faults)}")

    def delete(self, call: Call) -> None:
        with self._turn(call.container):
            if call.device == DEVICE and (sandbox := self._ipam.find(call.container)):
                self._remove(sandbox)

    def report(self, awaited: str = "") -> None:
        """Tell the controller of every sandbox, and learn which have lost their pods."""
        listed = msgspec.to_builtins(self._ipam.listed(awaited))
        reply = self._api.put(f"/v1/agents/{self._node}/sandboxes", listed)
        gone, now = msgspec.convert(reply, SandboxReply).gone, time.monotonic()
        since = self._gone_since = {one: self._gone_since.get(one, now) for one in gone}
        self._overdue = {one for one in gone if now - since[one] >= GONE_SECONDS}

    def collect(self) -> None:
        """Remove the sandboxes whose network namespace has vanished, or whose pod is long gone."""
        for sandbox in self._ipam.sandboxes:
            if sandbox.container not in self._busy and self._loss(sandbox):
                with self._turn(sandbox.container):
                    if sandbox in self._ipam.sandboxes and (loss := self._loss(sandbox)):
                        log.warning("collecting %s: %s", _named(sandbox), loss)
                        self._remove(sandbox)

    def _loss(self, sandbox: Sandbox) -> str:
        if sandbox.container in self._overdue:
            return "its pod is gone, and no DEL has come"
        return "" if ports.is_plugged(sandbox.address) else "its interface is gone"

    def _remove(self, sandbox: Sandbox) -> None:
        ports.unplug(self._switch, sandbox.address)
        self._ipam.release(sandbox.container)
        self._api.due.set()

    def _await_set_up(self) -> PodNetwork:
        with self._changed:
            if pods := self._changed.wait_for(lambda: self._pods, PATIENCE_SECONDS):
                return pods
        raise UnavailableError(f"{self._node} is not ready for pods: {self.trouble}")

    def _await_flows(self, sandbox: Sandbox) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.report(sandbox.container)
            except UnavailableError:  # as while another controller takes over
                if time.monotonic() > deadline:
                    raise
            time.sleep(_RETRY_SECONDS)

    @contextmanager
    def _turn(self, container: str) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: container not in self._busy)
            self._busy.add(container)
        try:
            yield
        finally:
            with self._changed:
                self._busy.remove(container)
                self._changed.notify_all()


def _named(sandbox: Sandbox) -> str:
    return f"the sandbox of {sandbox.namespace}/{sandbox.name} at {sandbox.address}"
