"""Plugs a network namespace in as a pod or a logical port."""

from __future__ import annotations

from contextlib import ExitStack

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.node.host import bandwidth
from ryu_apps.node.host.cluster import Controller
from ryu_apps.node.host.namespaces import OpenedNamespace, opened
from ryu_apps.node.host.record import Attachment, NodeRecord, joined, turn
from ryu_apps.node.host.switch import HostSwitch, devices, make_inert
from ryu_apps.node.network import DEVICE
from ryu_apps.node.port_plan import PortPlan, logical_port_plan, pod_plan
from ryu_apps.node.readiness import await_flows
from ryu_apps.node.switch import Veth
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.ovn.ports import LogicalPort


def attach(netns: str, name: str, token: str | None) -> PortPlan:
    """Returns once traffic flows. `name` is `NS/POD`, or else a logical port's."""
    if not all(name.split("/")):
        raise InvalidError(f'"{name}" is not of the form NAMESPACE/POD')
    with turn(), opened(netns) as inside, ExitStack() as undo:
        record = joined()
        api, switch = Controller(record, token), HostSwitch(record.fabric)
        switch.require_running()
        earlier = _earlier(record, name, inside, netns)
        created = "/" in name and not api.find(f"pods/{name}")
        if created:
            _create(api, name, record.fabric.node, undo)
        plug = _pod(api, name) if "/" in name else _logical_port(api, name)
        if plug.node != record.fabric.node:
            raise ConflictError(f"{name} is on {plug.node}, and this is {record.fabric.node}")
        if earlier:
            switch.unplug([earlier.port])
        if plug.port in devices():
            raise ConflictError(
                f"the port of {name} is {plug.port}, which this machine has already"
            )
        undo.callback(joined().save)
        ours = created or bool(earlier and earlier.created)
        record.attachments[name] = Attachment(netns, inside.inode, plug.port, ours)
        record.save()
        undo.callback(switch.unplug, [plug.port])
        switch.plug([Veth(plug.port, plug.bridge, plug.mac, str(inside.path))])
        make_inert(plug.port)
        inside.bring_up(plug.addresses, plug.routes)
        record.attachments[name] = bandwidth.limit(switch, record.attachments[name], plug.bandwidth)
        record.save()
        await_flows(api, switch, plug.bridge, [plug.port], api.get("/healthz")["revision"])
        undo.pop_all()
    return plug


def detach(name: str, token: str | None) -> str:
    """Returns a notice if the cluster keeps a pod that attaching created."""
    with turn():
        record = joined()
        if not (attachment := record.attachments.pop(name, None)):
            raise NotFoundError(
                f"{name} is not attached here; `ryushift node status` lists what is"
            )
        HostSwitch(record.fabric).unplug([attachment.port])
        record.save()
        return Controller(record, token).remove("pod", name) if attachment.created else ""


def _earlier(
    record: NodeRecord, name: str, inside: OpenedNamespace, netns: str
) -> Attachment | None:
    """The attachment that this one renews: to the same namespace, or to one that is gone."""
    earlier = record.attachments.get(name)
    if earlier and earlier.port in devices():
        if earlier.inode != inside.inode:
            raise ConflictError(f"{name} is attached to {earlier.network}; detach it first")
        return earlier
    with inside.entered():
        if DEVICE in devices():
            raise ConflictError(f"{netns} has an {DEVICE} already")
    return earlier


def _create(api: Controller, name: str, node: str, undo: ExitStack) -> None:
    namespace, _, pod = name.partition("/")
    undo.callback(api.remove, "pod", name)
    metadata = {"namespace": namespace, "name": pod}
    api.write({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": node}})


def _pod(api: Controller, name: str) -> PortPlan:
    namespace, _, short = name.partition("/")
    pod = api.view(f"pods/{name}").require(Pod, short, namespace)
    if not pod.status.port:
        raise InvalidError(f"{name} has no port: it has finished, or uses hostNetwork")
    return pod_plan(pod, api.view(f"hostsubnets/{pod.node}", "clusternetworks"))


def _logical_port(api: Controller, name: str) -> PortPlan:
    if not api.find(f"logicalports/{name}"):
        raise NotFoundError(f'there is no LogicalPort "{name}"; a pod is written NAMESPACE/POD')
    view = api.view(f"logicalports/{name}", "logicalswitches", "logicalrouters")
    port = view.require(LogicalPort, name)
    if (spec := port.spec).parent:
        raise InvalidError(f"{name} is VLAN {spec.vlan} of {spec.parent}; attach that")
    return logical_port_plan(port, view)
