"""Gives each of a live cluster's pods its port, once it has a node and an address there."""

from __future__ import annotations

from msgspec.structs import replace

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.resources.kubernetes.pods import Pod, PodStatus
from ryu_apps.resources.kubernetes.sandboxes import sandbox_port
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.sources.admission.pods import is_usable
from ryu_apps.sources.kubernetes.facts import Facts
from ryu_apps.state.addresses import derived_mac
from ryu_apps.state.cluster import Draft
from ryu_apps.state.pools import free_addresses, host_numbers
from ryu_apps.state.resource import AT_ADDRESS, Key


def settle_pod(draft: Draft, facts: Facts, key: Key, pod: Pod) -> list[Key]:
    """Put a pod; after an error, with no port. Returns any pod whose address this one has taken."""
    host, old = draft.get(HostSubnet, pod.node), draft.at(key)
    real = address = _address(facts, key, pod)
    if not (pod.needs_port and address and host):
        is_running = pod.spec.host_network and pod.ip and not pod.finished
        draft.put(_with(pod, pod_ip=host.host_ip if host and is_running else ""))
        return []
    if not is_usable(host, address):
        address = "" if facts.is_ours else _stand_in(draft, host, old)
    holder = draft.first(AT_ADDRESS(address)) if address else None
    evicted = [holder.key] if holder and holder.key != key else []
    if not address or (holder and evicted and not _outranks(facts, pod, holder)):
        draft.put(_with(pod))
        if holder:
            raise ConflictError(f"{holder.key} has its address {real}, so it is closed")
        raise InvalidError(f"{real} is not in {host.subnet} of {host.key}, so it is closed")
    for loser in evicted:
        draft.delete(loser)
    marks = {} if address == real else {"invented": ("podIP",), "reported_ip": real}
    draft.put(
        _with(pod, pod_ip=address, mac=derived_mac(address), port=sandbox_port(address), **marks)
    )
    return evicted


def _with(pod: Pod, **status: object) -> Pod:
    kept = PodStatus(phase=pod.status.phase, conditions=pod.status.conditions)
    return replace(pod, status=replace(kept, **status))


def _address(facts: Facts, key: Key, pod: Pod) -> str:
    """A node's agent knows an address before the API does, and knows when it is free again."""
    if (sandboxes := facts.sandboxes.get(pod.node)) is None:
        return pod.ip
    sandbox = sandboxes.get(key)
    return sandbox.address if sandbox and facts.owns(key, sandbox) else ""


def _stand_in(draft: Draft, host: HostSubnet, old: object) -> str:
    """An address by which to judge a pod, where another plugin keeps to no subnet for each node."""
    if isinstance(old, Pod) and is_usable(host, old.ip):
        return old.ip
    return next(free_addresses(draft, host_numbers(host.subnet, skip=1)), "")


def _outranks(facts: Facts, pod: Pod, holder: object) -> bool:
    """A pod's status keeps its address after the node has given that to a later pod."""
    if not isinstance(holder, Pod):
        return False
    if holder.status.reported_ip or not (rival := facts.objects.get(holder.key)):
        return True
    if isinstance(now := rival.resource, Pod) and _address(facts, holder.key, now) != holder.ip:
        return True  # it has yet to be settled anew
    ours = not pod.terminating, facts.objects[pod.key].created, pod.key
    return ours > (not holder.terminating, rival.created, holder.key)
