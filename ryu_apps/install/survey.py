"""Finds out what an installation must know of a cluster: its address, and its ranges."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from ryu_apps.errors import ConflictError
from ryu_apps.install import names
from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK, ClusterNetwork
from ryu_apps.sources.kubernetes.discovery import Collection, served
from ryu_apps.sources.kubernetes.reflector import listed
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer
from ryu_apps.tls import is_loopback

_SERVICE = "namespaces/default/{}/kubernetes"


class Survey(NamedTuple):
    api_server: tuple[str, int]
    service_ip: str
    """The API server's own Service address."""
    service_cidr: str | None
    """Kubernetes tells it from 1.33 on."""
    nodes: list[Node]
    serves_networks: bool
    network: ClusterNetwork | None


def survey(server: ApiServer) -> Survey:
    """Raises ConflictError if the cluster's ClusterNetwork is another network plugin's."""
    networks = Collection.of(ClusterNetwork)
    found = listed(server, networks)[0] if (serves := networks in served(server)) else {}
    network = one.resource if (one := found.get(DEFAULT_NETWORK.key)) else None
    if found and not _exists(server, f"{names.LEASES_PATH}/{names.LEASE}"):
        problem = f"{server.url} has a ClusterNetwork that is not ours, so it runs OpenShift SDN"
        raise ConflictError(f"{problem}; installing would replace that plugin's CRDs")
    nodes = (one and one.resource for one in listed(server, Collection.of(Node))[0].values())
    return Survey(
        _real_address(server),
        server.get(f"/api/v1/{_SERVICE.format('services')}")["spec"]["clusterIP"],
        _service_cidr(server),
        [node for node in nodes if isinstance(node, Node)],
        serves,
        network if isinstance(network, ClusterNetwork) else None,
    )


def _exists(server: ApiServer, path: str) -> bool:
    try:
        return bool(server.get(path))
    except ApiError as error:
        if error.code != 404:
            raise
        return False


def _real_address(server: ApiServer) -> tuple[str, int]:
    """The kubeconfig's, which may be a load balancer's, unless only this machine can use it."""
    url = urlsplit(server.url)
    if is_loopback(url.hostname or "") or url.path.strip("/"):
        found = server.get(f"/apis/discovery.k8s.io/v1/{_SERVICE.format('endpointslices')}")
        with suppress(LookupError, TypeError):
            return found["endpoints"][0]["addresses"][0], found["ports"][0]["port"]
    return url.hostname or "", url.port or 443


def _service_cidr(server: ApiServer) -> str | None:
    path = "/apis/networking.k8s.io/v1/servicecidrs/kubernetes"
    cidrs = server.get(path)["spec"]["cidrs"] if _exists(server, path) else ()
    return next((cidr for cidr in cidrs if fields.ip_version(cidr) == 4), None)
