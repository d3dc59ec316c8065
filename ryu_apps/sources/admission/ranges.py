"""Chooses the cluster's ranges where no ClusterNetwork gives them, so that an export keeps its
addresses."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from ipaddress import IPv4Network, collapse_addresses

from msgspec.structs import replace

from ryu_apps.errors import InvalidError
from ryu_apps.resources import fields
from ryu_apps.resources.external_hosts import ExternalHost
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.services import Service
from ryu_apps.resources.openshift.cluster_network import (
    DEFAULT_NETWORK,
    LEFT_OUT_ANNOTATION,
    MAX_RANGES,
    ClusterNetwork,
    PodRange,
)
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.platform import PLATFORM_ANNOTATION
from ryu_apps.state.addresses import ip_number, network
from ryu_apps.state.resource import Key, Metadata, Resource

SERVICE_RANGES = ("172.30.0.0/16", "10.96.0.0/16", "198.18.0.0/16", "198.19.0.0/16")
"""Services get addresses from the first of these that is clear of pods and hosts."""

_INFERRED_PREFIX = 16
_WIDEST_SERVICE_PREFIX = 12
_MOST_HOST_BITS, _FEWEST_HOST_BITS = 9, 4
_LONGEST_POD_PREFIX = 28


class _Export:
    """The addresses that some resources give."""

    def __init__(self, resources: Collection[Resource]) -> None:
        pods = [one for one in resources if isinstance(one, Pod)]
        nodes = [one for one in resources if isinstance(one, Node)]
        self.placed = [
            (ip_number(pod.real_ip), pod.node)
            for pod in pods
            if pod.needs_port and pod.real_ip and fields.is_address(pod.real_ip)
        ]
        cidrs = (node.spec.pod_cidr for node in nodes)
        self.subnets = [network(cidr) for cidr in cidrs if cidr and fields.ip_version(cidr) == 4]
        hosts = {pod.status.host_ip for pod in pods} | {node.internal_ip for node in nodes}
        hosts.update(one.host_ip for one in resources if isinstance(one, HostSubnet))
        hosts.update(one.spec.ip for one in resources if isinstance(one, ExternalHost))
        self.hosts = _networks(hosts)
        self.services = _networks(one.ip for one in resources if isinstance(one, Service))

    def host_bits(self) -> int:
        """The size of the nodes' subnets: as they say, or else the largest that no two share."""
        if len(sizes := {32 - subnet.prefixlen for subnet in self.subnets}) == 1:
            return sizes.pop()
        for bits in range(_MOST_HOST_BITS, _FEWEST_HOST_BITS - 1, -1):
            owners = {(address >> bits, node) for address, node in self.placed if node}
            if len(owners) == len({subnet for subnet, _ in owners}):
                return bits
        return _MOST_HOST_BITS

    def blocks(self, prefix: int) -> list[IPv4Network]:
        """The fewest blocks of at least this size that hold the pods and the nodes' subnets."""
        firsts = {address >> 32 - prefix << 32 - prefix for address, _ in self.placed}
        around = (one.supernet(new_prefix=min(prefix, one.prefixlen)) for one in self.subnets)
        return list(collapse_addresses([*(IPv4Network((one, prefix)) for one in firsts), *around]))

    def service_range(self, pods: Sequence[IPv4Network], *preferred: str) -> str:
        """The one that holds the Services' addresses, or else any that is free."""
        choices = [*map(network, (*preferred, *SERVICE_RANGES))]
        if self.services and not all(one.subnet_of(choices[0]) for one in self.services):
            prefixes = range(_INFERRED_PREFIX, _WIDEST_SERVICE_PREFIX - 1, -1)
            around = (self.services[0].supernet(new_prefix=prefix) for prefix in prefixes)
            choices[:0] = [block for block in around if self.services[-1].subnet_of(block)][:1]
        free = (one for one in choices if not any(map(one.overlaps, (*pods, *self.hosts))))
        return str(next(free, choices[-1]))


def inferred(cluster: ClusterNetwork, resources: Collection[Resource]) -> ClusterNetwork:
    """A ClusterNetwork whose ranges hold the input's pods, if any can; otherwise the same one."""
    export = _Export(resources)
    if not (export.placed or export.subnets) or any(
        isinstance(one, HostSubnet) and one.subnet for one in resources
    ):
        return cluster
    bits, own = export.host_bits(), [*map(network, cluster.cidrs)]
    fitting = export.blocks(32 - bits)
    # Where nodes and pods share a subnet, as in some clouds, no range can hold the pods alone.
    for blocks in (own, export.blocks(_INFERRED_PREFIX), export.blocks(20), fitting):
        holds = all(any(one.subnet_of(block) for block in blocks) for one in fitting)
        is_clear = not any(host.subnet_of(block) for host in export.hosts for block in blocks)
        if holds and (is_clear or blocks is own) and len(blocks) <= MAX_RANGES and bits >= 2:
            ranges = tuple(PodRange(cidr=str(one), host_subnet_length=bits) for one in blocks)
            if ranges == cluster.cluster_networks:
                break
            services = export.service_range(blocks, cluster.service_network)
            return replace(cluster, cluster_networks=ranges, service_network=services)
    return cluster


def as_told(
    resources: Mapping[Key, Resource], pod_cidrs: Sequence[str], platform: str | None
) -> dict[Key, Resource]:
    """The resources, with a ClusterNetwork that says what `--pod-cidr` and `--platform` do."""
    given = resources.get(DEFAULT_NETWORK.key)
    cluster = given if isinstance(given, ClusterNetwork) else DEFAULT_NETWORK
    annotations = dict(cluster.metadata.annotations)
    if pod_cidrs:
        export, blocks = _Export(resources.values()), [*collapse_addresses(map(network, pod_cidrs))]
        for block in blocks:
            if block.prefixlen > _LONGEST_POD_PREFIX:
                raise InvalidError(f"--pod-cidr {block} is too small to give two nodes a subnet")
        bits = export.host_bits()
        ranges = tuple(
            PodRange(cidr=str(one), host_subnet_length=min(bits, 31 - one.prefixlen))
            for one in blocks
        )
        services = export.service_range(blocks, cluster.service_network)
        cluster = replace(cluster, cluster_networks=ranges, service_network=services)
        left_out = set(annotations.get(LEFT_OUT_ANNOTATION, "").split())
        left_out -= {"clusterNetworks", "serviceNetwork"}
        annotations = annotations | {LEFT_OUT_ANNOTATION: " ".join(left_out)} if given else {}
    if platform:
        annotations[PLATFORM_ANNOTATION] = platform
    metadata = Metadata(name=cluster.name, annotations=annotations)
    return {**resources, cluster.key: replace(cluster, metadata=metadata)}


def _networks(addresses: Iterable[str]) -> list[IPv4Network]:
    return sorted(network(one) for one in set(addresses) if one and fields.is_address(one))
