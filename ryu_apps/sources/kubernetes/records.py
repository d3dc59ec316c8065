"""What we write to the API server: HostSubnets, NetNamespaces, and Events about objects."""

from __future__ import annotations

from collections.abc import Iterable, Set
from datetime import datetime, timezone
from hashlib import sha256
from typing import NamedTuple

from ryu_apps.kinds import KINDS, manifest
from ryu_apps.resources.kubernetes.namespaces import DEFAULT_NAMESPACE
from ryu_apps.resources.openshift.cluster_network import (
    DEFAULT_NETWORK,
    ClusterNetwork,
    Mode,
    cluster_network,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.kubernetes.discovery import Collection
from ryu_apps.sources.kubernetes.facts import OWNER_KINDS, Facts
from ryu_apps.sources.kubernetes.objects import PROGRAMMED_ANNOTATION
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer, Document
from ryu_apps.state.cluster import Change, View
from ryu_apps.state.resource import Key, Resource

_MAX_MESSAGE = 1024


class Call(NamedTuple):
    method: str
    path: str
    body: Document


def recording(view: View, facts: Facts, key: Key, programmed: Set[str]) -> Call | None:
    """The call that makes an object of our three kinds say what we allocated, if it does not.

    A HostSubnet's owner is its Node, and a NetNamespace's its Namespace, so Kubernetes deletes
    them with those. `programmed` names the bridges and the agent of a node that hold our rules.
    """
    if key == DEFAULT_NETWORK.key:
        call = Call("POST", Collection.of(ClusterNetwork).path, manifest(cluster_network(view)))
        return None if key in facts.objects else call
    resource, owner, record = view.at(key), facts.owner_of(key), facts.record(key)
    if not (resource and owner):
        return None
    body, path = _allocated(view, resource), Collection.of(type(resource)).path
    reference = {"apiVersion": "v1", "kind": OWNER_KINDS[key.kind], "name": key.name}
    metadata: Document = {"name": key.name, "ownerReferences": [reference | {"uid": owner.uid}]}
    if programmed:
        metadata["annotations"] = {PROGRAMMED_ANNOTATION: " ".join(sorted(programmed))}
    whole = {"apiVersion": resource.api_version, "kind": key.kind, "metadata": metadata} | body
    if not (existing := facts.objects.get(key)):
        return Call("POST", path, whole)
    metadata["resourceVersion"] = existing.version
    if not record:
        return Call("PUT", f"{path}/{key.name}", whole)
    written = _allocated(view, record.resource)
    is_same = all(written.get(field) == value for field, value in body.items())
    if is_same and record.owner and programmed <= set(record.programmed):
        return None
    return Call("PATCH", f"{path}/{key.name}", whole)


def _allocated(view: View, resource: Resource | None) -> Document:
    match resource:
        case HostSubnet():
            egress = {"egressIPs": list(resource.egress_ips)} if resource.egress_cidrs else {}
            names = {"host": resource.host, "hostIP": resource.host_ip, "subnet": resource.subnet}
            return {**names, **egress}
        case NetNamespace() if cluster_network(view).mode is Mode.SUBNET:
            return {"netname": resource.netname}  # its VNID is kept for the day that one counts
        case NetNamespace():
            return {"netname": resource.netname, "netid": resource.netid}
    return {}


def record_vnids(server: ApiServer, changes: Iterable[Change]) -> None:
    """Write the VNIDs that a join or an isolation has changed, one namespace at a time."""
    for key, _, new in changes:
        if isinstance(new, NetNamespace):
            path = Collection.of(NetNamespace).path
            try:
                server.send("PATCH", f"{path}/{key.name}", {"netid": new.netid})
            except ApiError as error:
                if error.code != 404:
                    raise
                server.send("POST", path, manifest(new))


def event(key: Key, uid: str, message: str) -> Call:
    """A warning about an object. Its name follows from its words, so none is ever repeated."""
    namespace, now = key.namespace or DEFAULT_NAMESPACE, datetime.now(timezone.utc).isoformat()
    digest = sha256(f"{key} {uid} {message}".encode()).hexdigest()[:20]
    about = {"kind": key.kind, "namespace": key.namespace, "name": key.name, "uid": uid}
    body = {
        "metadata": {"name": f"ryushift.{digest}"},
        "involvedObject": about | {"apiVersion": KINDS[key.kind].api_version},
        "type": "Warning",
        "reason": "NetworkProblem",
        "message": message[:_MAX_MESSAGE],
        "source": {"component": "ryushift"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    return Call("POST", f"/api/v1/namespaces/{namespace}/events", body)
