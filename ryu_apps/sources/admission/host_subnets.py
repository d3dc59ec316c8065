"""Gives nodes their subnets and addresses."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from ryu_apps.resources.kubernetes.pods import DISPLACED, Pod, pods_on
from ryu_apps.resources.openshift.cluster_network import ClusterNetwork, PodRange
from ryu_apps.resources.openshift.host_subnets import (
    HOSTING,
    WITH_SUBNET,
    HostSubnet,
    HostSubnetStatus,
)
from ryu_apps.resources.openshift.net_namespaces import CLAIMING
from ryu_apps.sources.admission.cluster_network import check_outside, range_holding
from ryu_apps.sources.admission.external_hosts import claim_outside
from ryu_apps.sources.admission.write import Write, some
from ryu_apps.state.addresses import contains, ip_text, is_ipv6, network
from ryu_apps.state.cluster import Draft
from ryu_apps.state.pools import allocate, free_addresses, host_numbers
from ryu_apps.state.resource import AT_ADDRESS

NODE_RANGES = ("192.168.0.0/16", "172.16.0.0/16", "10.0.0.0/16", "100.64.0.0/16")
"""Nodes get addresses from the first of these that is clear of the cluster's ranges."""


def settle(write: Write, wanted: list[HostSubnet]) -> None:
    """Put the nodes' HostSubnets: first those that are complete, then with the gaps filled."""
    draft = write.draft
    old = {host.name: write.old(HostSubnet, host.name) for host in wanted}
    hosts = [_keeping(write, host, old[host.name]) for host in wanted]
    write.make_way(hosts)
    for host in hosts:
        check(write, host)
        draft.put(host)
    subnets, addresses = free_subnets(draft, write.network), free_host_ips(draft, write.network)
    for host in hosts:
        if not (subnet := host.subnet or next(subnets, "")):
            ranges = ", ".join(write.network.cidrs)
            raise write.conflict(host, f"no subnet is left in {ranges} of {write.network.key}")
        if not (address := host.host_ip or next(addresses, "")):
            raise write.conflict(host, "hostIP: no address is left to allocate; give one")
        draft.put(host := replace(host, subnet=subnet, host_ip=address))
        _follow(write, host, old[host.name])


def _keeping(write: Write, host: HostSubnet, old: HostSubnet | None) -> HostSubnet:
    """The HostSubnet with what it had before, where it declares nothing else."""
    host = replace(host, host=host.name, status=HostSubnetStatus(invented=_invented(host, old)))
    if not old:
        return host
    subnet, address = old.subnet, old.host_ip
    if write.starting:
        subnet = subnet if fits(write.network, subnet) else ""
        address = "" if range_holding(write.network, address) else address
    # A node that has egressCIDRs is given its egress IPs by the controller.
    assigned = host.egress_cidrs and old.egress_cidrs
    return replace(
        host,
        subnet=host.subnet or subnet,
        host_ip=host.host_ip or address,
        egress_ips=old.egress_ips if assigned else host.egress_ips,
        status=replace(host.status, lost=old.status.lost),
    )


def _invented(host: HostSubnet, old: HostSubnet | None) -> tuple[str, ...]:
    """The fields whose values no input has given, now or before."""
    before = {"hostIP": old.host_ip, "subnet": old.subnet} if old else {}
    now = {"hostIP": host.host_ip, "subnet": host.subnet}
    guessed = old.status.invented if old else tuple(now)
    return tuple(
        name
        for name, value in now.items()
        if name in host.status.invented or (name in guessed and value in ("", before.get(name)))
    )


def fits(cluster: ClusterNetwork, subnet: str) -> bool:
    return cluster.subnet_around(subnet.partition("/")[0]) == subnet


def check(write: Write, host: HostSubnet) -> None:
    if host.subnet:
        if not fits(write.network, host.subnet):
            sizes = ", ".join(
                f"a /{32 - entry.host_subnet_length} of {entry.cidr}"
                for entry in write.network.cluster_networks
            )
            problem = f"subnet: {host.subnet} is not {sizes}, as {write.network.key} has it"
            inside = WITH_SUBNET(write.network.subnet_around(host.gateway))
            if (other := write.draft.first(inside)) and other.key != host.key:
                problem += f", and overlaps {other.subnet} of {other.key}"
            raise write.conflict(host, problem)
        write.claim(host, "subnet", host.subnet, WITH_SUBNET(host.subnet))
    if host.host_ip:
        claim_outside(write, host, "hostIP", host.host_ip)
    for address in host.egress_ips:
        if address == host.host_ip:
            raise write.conflict(host, f"egressIPs: {address} is the node's own hostIP")
        check_outside(write, host, "egressIPs", address)
        write.claim(host, "egressIPs", address, AT_ADDRESS(address))
        write.claim(host, "egressIPs", address, HOSTING(address))


def _follow(write: Write, host: HostSubnet, old: HostSubnet | None) -> None:
    """Have a node's pods follow a change of its addresses, where they may."""
    if old and (old.subnet, old.host_ip) == (host.subnet, host.host_ip):
        return
    at_home = [
        pod
        for pod in write.draft.find(DISPLACED())
        if not is_ipv6(pod.real_ip) and contains(host.subnet, pod.real_ip)
    ]
    write.give_again(at_home)
    if not old:
        return
    pods = pods_on(write.draft, host.name)
    addressed = sorted(pod.key for pod in pods if pod.status.port)
    corrects_guess = at_home and "subnet" in old.status.invented
    if addressed and old.subnet != host.subnet and not write.starting and not corrects_guess:
        problem = f"subnet: cannot become {host.subnet} while {old.subnet} is in use by"
        raise write.conflict(host, f"{problem} {some(addressed)}")
    write.give_again(_with_written_address(write, pod) for pod in pods)


def _with_written_address(write: Write, pod: Pod) -> Pod:
    written = write.input.get(pod.key)
    if isinstance(written, Pod) and written.real_ip:
        return replace(pod, status=replace(pod.status, reported_ip=written.real_ip))
    return pod


def subnet_at(entry: PodRange, position: int) -> str:
    """A range's subnets in OpenShift's order, which uses up those with a zero octet first."""
    block, host_bits = network(entry.cidr), entry.host_subnet_length
    subnet_bits = 32 - block.prefixlen - host_bits
    shift = -host_bits % 8
    if 0 < shift < subnet_bits:
        position = (position << shift | position >> subnet_bits - shift) % (1 << subnet_bits)
    return f"{ip_text(int(block.network_address) + (position << host_bits))}/{32 - host_bits}"


def free_subnets(draft: Draft, cluster: ClusterNetwork) -> Iterator[str]:
    for entry in cluster.cluster_networks:
        yield from _free_in_range(draft, entry)


def _free_in_range(draft: Draft, entry: PodRange) -> Iterator[str]:
    positions = range(network(entry.cidr).num_addresses >> entry.host_subnet_length)
    for free in allocate(draft, positions, lambda n: WITH_SUBNET(subnet_at(entry, n))):
        yield subnet_at(entry, free)


def free_host_ips(draft: Draft, cluster: ClusterNetwork) -> Iterator[str]:
    ranges = [network(cidr) for cidr in (*cluster.cidrs, cluster.service_network)]
    for cidr in NODE_RANGES:
        if not any(network(cidr).overlaps(block) for block in ranges):
            for address in free_addresses(draft, host_numbers(cidr, skip=10)):
                if not draft.count(CLAIMING(address)) and not draft.count(HOSTING(address)):
                    yield address
