"""Which tenant has which VNID, and `oc adm pod-network`'s three verbs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from ipaddress import IPv4Address
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType
from webob import Response

from ryu_apps.api.replies import Items, paced
from ryu_apps.api.resources import by_name
from ryu_apps.api.routes import Document, Query, Routes
from ryu_apps.api.writes import WRITTEN, WriteQuery, write_vnids
from ryu_apps.control.plane import ControlPlane
from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.intent.tenancy import primary_network
from ryu_apps.resources.kubernetes.pods import LEARN, PODS_IN, Pod
from ryu_apps.resources.openshift.net_namespaces import WITH_VNID, NetNamespace
from ryu_apps.resources.ovn.mac_bindings import BINDINGS_OF
from ryu_apps.sources.admission import vnids
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import AT_ADDRESS, every

routes = Routes()


class VnidQuery(Query, frozen=True):
    namespace: Annotated[str | None, Meta(description="The VNID of this namespace.")] = None
    pod: Annotated[str | None, Meta(description="The VNID of this pod, as NS/NAME.")] = None
    ip: Annotated[str | None, Meta(description="The VNID of the pod or Service here.")] = None


class Vnid(Document, frozen=True):
    """`network` is there if its namespaces are on a primary user-defined network."""

    vnid: int
    namespaces: Sequence[str]
    pods: int
    network: str | UnsetType = UNSET


class VnidMember(Document, frozen=True):
    """A pod. `mac` is null until it is learned, and `ofport` until its port is plugged in."""

    name: str
    namespace: str
    ip: str
    mac: str | None
    node: str
    port: str
    ofport: int | None


class VnidMembers(Vnid, frozen=True, kw_only=True):
    members: Sequence[VnidMember]


class Namespaces(Document, frozen=True):
    namespaces: Annotated[list[str], Meta(min_length=1)]


class Join(Namespaces, frozen=True):
    to: str


@routes.get("/v1/vnids")
def list_vnids(plane: ControlPlane, query: VnidQuery) -> Items[Vnid]:
    """List the VNIDs in use. Filters that are given together must all match."""
    cluster, revision = plane.cluster, plane.revisions.revision
    tenants = [cluster.get(NetNamespace, name) for name in _namespaces_asked(cluster, query)]
    if not tenants:
        used = sorted({tenant.vnid for tenant in cluster.find(every(NetNamespace))})
        return Items(paced([_vnid(cluster, revision, number) for number in used]))
    numbers = {tenant.vnid if tenant else None for tenant in tenants}
    number = numbers.pop()
    return Items([] if numbers or number is None else [_vnid(cluster, revision, number)])


@routes.get("/v1/vnids/{vnid}")
def get_vnid(plane: ControlPlane, vnid: str) -> VnidMembers:
    """Read one VNID, in decimal or as `0x…`, with its pods."""
    if not re.fullmatch("[0-9]{1,20}|0x[0-9a-f]{1,16}", vnid := vnid.lower()):
        raise InvalidError(f'"{vnid}" is not a VNID: give a number, such as 10 or 0xa')
    number = int(vnid, 16 if "x" in vnid else 10)
    found = _vnid(plane.cluster, plane.revisions.revision, number)
    if not found.namespaces:
        raise NotFoundError(f"no namespace has the VNID {number}")
    pods = by_name(
        pod for name in found.namespaces for pod in plane.cluster.find(PODS_IN("", name))
    )
    members = paced(_member(plane, pod) for pod in pods)
    return VnidMembers(number, found.namespaces, found.pods, found.network, members=members)


@routes.post("/v1/vnids/join", produces=WRITTEN)
def join(plane: ControlPlane, query: WriteQuery, body: Join) -> Response:
    """Give namespaces the VNID of another, so that their pods reach each other."""
    return write_vnids(plane, query, lambda draft: vnids.join(draft, body.namespaces, body.to))


@routes.post("/v1/vnids/isolate", produces=WRITTEN)
def isolate(plane: ControlPlane, query: WriteQuery, body: Namespaces) -> Response:
    """Give each namespace a VNID of its own."""
    return write_vnids(plane, query, lambda draft: vnids.isolate(draft, body.namespaces))


@routes.post("/v1/vnids/make-global", produces=WRITTEN)
def make_global(plane: ControlPlane, query: WriteQuery, body: Namespaces) -> Response:
    """Give namespaces VNID 0, which reaches and is reached by every other."""
    return write_vnids(plane, query, lambda draft: vnids.make_global(draft, body.namespaces))


def _namespaces_asked(cluster: Cluster, query: VnidQuery) -> Iterator[str]:
    """The namespace that each filter leads to; an empty name where it leads to none."""
    if query.namespace is not None:
        yield query.namespace
    if query.pod is not None:
        namespace, slash, name = query.pod.partition("/")
        if not slash:
            raise InvalidError(f'"{query.pod}" does not name a pod: give NAMESPACE/NAME')
        yield namespace if cluster.get(Pod, name, namespace) else ""
    if query.ip is not None:
        try:
            holder = cluster.first(AT_ADDRESS(str(IPv4Address(query.ip))))
        except ValueError:
            raise InvalidError(f'"{query.ip}" is not an IPv4 address') from None
        yield holder.namespace if holder else ""


@lru_cache(maxsize=16)  # for as long as the revision lasts, since one may cover every namespace
def _vnid(cluster: Cluster, revision: int, number: int) -> Vnid:
    names = sorted(key.name for key in cluster.members(WITH_VNID(number)))
    pods = sum(cluster.count(PODS_IN("", name)) for name in names)
    network = primary_network(cluster, names[0]) if names else None
    return Vnid(number, names, pods, str(network.key) if network else UNSET)


def _member(plane: ControlPlane, pod: Pod) -> VnidMember:
    mac: str | None = pod.status.mac
    if mac == LEARN:
        binding = plane.cluster.first(BINDINGS_OF(pod.key))
        mac = binding.mac if binding else None
    port = (plane.ports(pod.node, "br0") or {}).get(pod.status.port)
    number = port.number if port else None
    return VnidMember(pod.name, pod.namespace, pod.ip, mac, pod.node, pod.status.port, number)
