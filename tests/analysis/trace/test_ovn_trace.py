"""On random switches, routers and ACLs, our flows and real OVN's `ovn-trace` agree."""

import os
import re
from collections import Counter
from contextlib import closing
from ipaddress import ip_network
from random import Random

import pytest

from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.trace.endpoints import Endpoint
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.errors import UnavailableError
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import ROUTERS_AT, LogicalRouter
from ryu_apps.resources.ovn.switches import LogicalSwitch
from ryu_apps.state.resource import every
from tests.analysis.trace.random_networks import PORTS, random_network
from tests.support import ovn
from tests.support.manifests import cluster_of

SEEDS = range(int(os.environ.get("OVN_SEEDS", "6")))
PACKETS = 150
# The daemon uses each of these once, and after them takes connections to be established.
NEW_CONNECTIONS = ["--ct=new"] * 8 * PACKETS


@pytest.fixture(scope="module", autouse=True)
def real_ovn():
    try:
        ovn.require()
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def random_packet(random, cluster):
    """Mostly between two ports; sometimes forged, or for a router, or for nobody."""
    ports = sorted(cluster.find(every(LogicalPort)), key=lambda port: port.name)
    routers = sorted(cluster.find(every(LogicalRouter)), key=lambda router: router.name)
    sender, other = random.sample(ports, 2)
    version = int(random.random() < 0.3)
    source, destination = sender.addresses[version], other.addresses[version]
    match random.randrange(12):
        case 0:
            source = random.choice(ports).addresses[version]
        case 1:
            destination = random.choice(random.choice(routers).spec.ports).addresses[version]
        case 2:
            destination = random.choice([("10.0.1.222", "fd00:1::222"), ("10.9.0.1", "fd09::1")])
            destination = destination[version]
    protocol = random.choice(["tcp", "tcp", "udp", "sctp", "icmp"])
    port = None if protocol == "icmp" else random.choice(PORTS) + random.choice([-1, 0, 0, 1])
    return sender, source, destination, protocol, port


def microflow(cluster, sender, source, destination, protocol, port):
    """With the MAC that the sender's own routes would choose."""
    switch, ip = (
        cluster.require(LogicalSwitch, sender.spec.switch),
        "ip6" if ":" in source else "ip4",
    )
    routers = sorted(cluster.find(ROUTERS_AT(switch.name)), key=lambda router: router.name)
    neighbours = [
        *(router.port_on(switch.name) for router in routers),
        *(one.spec for one in cluster.find(every(LogicalPort)) if one.spec.switch == switch.name),
    ]
    subnet = ip_network(switch.spec.subnet6 if ip == "ip6" else switch.spec.subnet)
    mac = neighbours[0].mac
    if ip_network(destination).subnet_of(subnet):
        holders = (one.mac for one in neighbours if destination in (one.ip, one.ip6))
        mac = next(holders, "02:00:00:00:00:00")
    echo = "icmp6.type == 128 && icmp6.code == 0" if ip == "ip6" else "icmp4.type == 8"
    last = f"{protocol}.src == 40000 && {protocol}.dst == {port}" if port else echo
    return (
        f'inport == "{sender.name}" && eth.src == {sender.spec.mac} && eth.dst == {mac} && '
        f"{ip}.src == {source} && {ip}.dst == {destination} && ip.ttl == 64 && {last}"
    )


def ovns_verdict(printed):
    """The packet's output port, or what OVN does instead of sending it there."""
    if re.search(r"icmp4.type = 0;|icmp6.type = 129;", printed):
        return "answered"
    if re.search(r"^ *(tcp_reset|icmp[46]|sctp_abort)( \{|;)", printed, re.MULTILINE):
        return "refused"
    if re.search(r"^ *(arp|nd_ns) \{", printed, re.MULTILINE):
        return "unresolved"
    return ",".join(re.findall(r'output\("(.+)"\)', printed)) or "dropped"


def our_verdict(result):
    last = result.hops[-1].steps[-1]
    if result.delivered:
        return "answered" if last.name == "lr_in_ip_input" else ",".join(result.receivers)
    if last.name == "lr_in_arp_request":
        return "unresolved"
    return "refused" if "reject {" in last.logical else "dropped"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_verdict_and_the_output_port_are_ovns(seed):
    random, seen = Random(seed), Counter()
    cluster = cluster_of(*random_network(random))
    with ovn.Ovn() as judge, closing(ShadowBridges(cluster)) as shadows:
        judge.mirror(cluster)
        judge.start_tracer(*NEW_CONNECTIONS)
        for _ in range(PACKETS):
            packet = sender, source, destination, protocol, port = random_packet(random, cluster)
            ends = Endpoint(sender.name, source, sender), Endpoint(destination, destination)
            result = Tracer(shadows).follow(*ends, protocol, port)
            if not result.hops:  # the host keeps it, or has no route for it
                continue
            flow = microflow(cluster, *packet)
            printed = judge.trace("--minimal", flow)
            assert printed.startswith("# "), printed
            assert "default (use --ct" not in printed
            assert our_verdict(result) == ovns_verdict(printed), (flow, printed, result.reason)
            seen[result.delivered] += 1
    assert min(seen[True], seen[False]) >= PACKETS / 15, "the network decides too little"
