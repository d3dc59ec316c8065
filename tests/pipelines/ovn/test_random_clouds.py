"""On random networks `reach`, `trace`, real connections and real OVN give the same answers."""

import os
import re
from contextlib import ExitStack, closing
from itertools import product
from random import Random
from typing import NamedTuple

import pytest

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.analysis.sandbox.shadow_bridges import ShadowBridges
from ryu_apps.analysis.sandbox.switch import Sandbox
from ryu_apps.analysis.trace.logical_ends import ends
from ryu_apps.analysis.trace.tracer import Tracer
from ryu_apps.lab.handle import Probe
from ryu_apps.resources.ovn.load_balancers import LoadBalancer
from ryu_apps.resources.ovn.ports import LogicalPort
from ryu_apps.resources.ovn.routers import LogicalRouter
from ryu_apps.state.addresses import is_ipv6
from ryu_apps.state.resource import every
from tests.analysis.trace.test_ovn_trace import real_ovn  # noqa: F401
from tests.pipelines.ovn.random_clouds import (
    FAR,
    GATEWAY,
    GATEWAY6,
    HOSTS,
    NEAR,
    NEAR6,
    VIP_PORT,
    random_cloud,
)
from tests.support import ovn
from tests.support.manifests import cluster_of, text
from tests.support.ovn_rows import CHASSIS, northbound_rows, physical_port
from tests.support.scripted_hosts import ScriptedHost, run_until_quiet
from tests.support.waiting import eventually

SEEDS = range(*map(int, os.environ.get("CLOUD_SEEDS", "2").split(":")))
WAYS = ("tcp", 80), ("udp", 80), ("icmp", None)
OUTSIDE = {"near": (NEAR, NEAR6), "far": (FAR,)}
TRIES = 4


class Call(NamedTuple):
    caller: str
    source: str
    address: str
    protocol: str
    port: int | None


def calls_in(cluster):
    """From every host to every other, to routers, translated addresses and balancers."""
    own = {one.name: one.addresses for one in cluster.find(every(LogicalPort))} | OUTSIDE
    rules = cluster.require(LogicalRouter, "gw").spec.nat
    public = sorted({rule.external_ip for rule in rules if rule.type != "snat"})
    balancers = [one.spec for one in cluster.find(every(LoadBalancer))]
    for caller, sources in own.items():
        others = HOSTS if caller in OUTSIDE else sorted(own.keys() - {caller})
        addresses = [*public, *(address for name in others for address in own[name])]
        targets = [(address, *way) for address in addresses for way in WAYS]
        routers = [GATEWAY, GATEWAY6, *["10.0.2.1"] * (caller in HOSTS)]
        targets += ((address, "icmp", None) for address in routers)
        served = (one for one in balancers if caller in HOSTS and caller[0] in one.switches)
        targets += ((one.vip, one.protocol.lower(), VIP_PORT) for one in served)
        for source, (address, protocol, port) in product(sources, targets):
            # The lab's outside hosts have no IPv6 server.
            if is_ipv6(source) == is_ipv6(address) and not (address == NEAR6 and port):
                yield Call(caller, source, address, protocol, port)


def traced(cluster, calls):
    """The calls that connect, and what the trace says of each call."""
    results = {}
    with closing(ShadowBridges(cluster, whole=True)) as shadows:
        for call in calls:
            sender, target = ends(cluster, call.source, call.address)
            results[call] = Tracer(shadows).follow(sender, target, call.protocol, call.port)
    connecting = {call for call, result in results.items() if result.connects}
    assert len(calls) / 15 < len(connecting) < len(calls), "the network decides too little"
    return connecting, {call: one.lost_reply or one.reason for call, one in results.items()}


def assert_agree(calls, expected, reasons, attempt):
    """A call that should connect gets more tries, since a busy machine may lose a packet."""
    answered = attempt(calls)
    for _ in range(TRIES):
        answered |= attempt(sorted(expected - answered, key=str)) if expected - answered else set()
    outcomes = {call: "answered" if call in answered else "unanswered" for call in calls}
    wrong = [
        f"{' '.join(map(str, call))} is {outcomes[call]}, but is traced as {reasons[call]}"
        for call in calls
        if (call in answered) != (call in expected)
    ]
    assert not wrong, "\n".join(wrong)


@pytest.fixture(scope="module")
def lab(start_lab):
    lab = start_lab(text(*random_cloud(Random(0), like_ovn=True)))
    for host, command in (
        ("near", "sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.eth0.disable_ipv6=0"),
        (
            "near",
            "sysctl -qw net.ipv4.conf.all.send_redirects=0 net.ipv4.conf.eth0.send_redirects=0",
        ),
        ("near", f"ip address add {NEAR6}/64 dev eth0 nodad"),
        ("near", f"ip route add fd00::/16 via {GATEWAY6}"),
    ):
        lab.run(host, *command.split(), check=True)
    return lab


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("like_ovn", [True, False], ids=["like-ovn", "any"])
def test_reach_and_trace_equal_real_connections(lab, seed, like_ovn):
    network = random_cloud(Random(seed), like_ovn=like_ovn)
    cluster = cluster_of(*network)
    calls = list(calls_in(cluster))
    expected, reasons = traced(cluster, calls)
    # Linux's ping takes an answer from any address.
    stray = re.compile("was called|sees itself")
    calls = [call for call in calls if call.port or not stray.search(reasons[call])]
    lab.apply(text(*network), prune=True)

    def attempt(some):
        probes = (Probe(one.caller, one.address, one.port, one.protocol) for one in some)
        return {one for one, got in zip(some, lab.probe_all(probes), strict=True) if got.answered}

    assert_agree(calls, expected, reasons, attempt)

    items = items_by(reach(cluster, Question(ports=(80,))), "pod")
    verdicts = {(one.source, one.to): one.allowed for one in items}
    pairs = [(one, to) for one in (*HOSTS, *OUTSIDE) for to in (*HOSTS, *OUTSIDE) if one != to]
    for pair in (pair for pair in pairs if not {*pair} <= OUTSIDE.keys()):
        sender, target = ends(cluster, *pair)
        assert verdicts[pair] == (Call(pair[0], sender.ip, target.ip, "tcp", 80) in expected), pair


@pytest.mark.parametrize("seed", SEEDS)
def test_real_ovn_carries_the_same_calls(seed):
    cluster = cluster_of(*random_cloud(Random(seed), like_ovn=True))
    calls = list(calls_in(cluster))
    expected, reasons = traced(cluster, calls)
    calls = [call for call in calls if "is hidden behind" not in reasons[call]]  # not so in OVN
    with Sandbox() as ovs, ovn.Ovn() as judge, ExitStack() as wires:
        judge.load(northbound_rows(cluster, always_track=True))
        judge.add_node(ovs, CHASSIS, "192.0.2.1")
        hosts = {one.name: scripted(ovs, one) for one in cluster.find(every(LogicalPort))}
        routes = {"10.0.0.0/16": GATEWAY, "fd00::/16": GATEWAY6, "0.0.0.0/0": "", "::/0": ""}
        name, addresses = physical_port("public"), (NEAR, NEAR6, FAR)
        outside = ScriptedHost(ovs, name, "02:00:00:00:00:07", addresses, routes)
        everyone = [*hosts.values(), outside]
        for host in everyone:
            wires.enter_context(host.wire)
            eventually(lambda name=host.name: judge.nbctl("lsp-get-up", name) == "up\n", 60)
        judge.nbctl("--wait=hv", "sync")

        def attempt(some):
            for number, call in enumerate(some):
                hosts.get(call.caller, outside).call(call, *call[1:])
                run_until_quiet(everyone, 0.005 * (number % 10 == 0))
            run_until_quiet(everyone)
            return {call for host in everyone for call in host.answered}

        assert_agree(calls, expected, reasons, attempt)


def scripted(ovs, port):
    number, _ = HOSTS[port.name]
    routes = {f"10.0.{number}.0/24": "", f"fd00:{number}::/64": ""}
    routes |= {"0.0.0.0/0": f"10.0.{number}.1", "::/0": f"fd00:{number}::1"}
    return ScriptedHost(ovs, port.name, port.spec.mac, port.addresses, routes)
