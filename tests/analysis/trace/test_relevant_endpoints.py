"""A mirror that has only the flows of a packet's own pods or ports traces as a whole one does."""

from itertools import permutations

import pytest

from ryu_apps.analysis.trace.trace import trace
from tests.analysis.trace.clusters import external_host
from tests.analysis.trace.test_trace import CLUSTER
from tests.support.logical import EVERYTHING, port, switch

PORTS = ("a1", "a2", "a3", "a4", "b1", "b2", "child")
LOGICAL = (*EVERYTHING, port("a4", "a"), external_host("far", "198.51.100.9"))
ADDRESSES = ("r", "gw", "lb", "far", "198.51.100.3", "10.0.1.200", "10.0.2.99", "10.0.1.255")
PODS = ("red/client", "red/db", "red/shy", "red/jailed", "blue/client")
SERVED = ("svc/red/far", "svc/red/data", "partner", "224.0.0.9", "node-2")


def story(shadows, *question):
    """Several resources may ask for one flow, so its owner can differ."""
    result = trace(shadows, *question)
    steps = [(hop.node, one.says, one.flow) for hop in result.hops for one in hop.steps]
    return result.reason, result.backends, result.notices, steps


@pytest.mark.parametrize(
    ("documents", "sources", "more"),
    [(LOGICAL, PORTS, ADDRESSES), (CLUSTER, PODS, SERVED)],
    ids=["br-int", "br0"],
)
def test_every_step_is_the_same(shadows_of, documents, sources, more):
    whole, partial = shadows_of(*documents, whole=True), shadows_of(*documents)
    pairs = [*permutations(sources, 2), *((one, to) for one in sources[:3] for to in more)]
    for number, pair in enumerate(pairs):
        question = *pair, *[("tcp", 80), ("udp", 22), ("icmp", None), ("arp", None)][number % 4]
        partial._shadows.clear()
        assert story(partial, *question) == story(whole, *question), question


def test_a_trace_compiles_no_flows_for_other_ports(shadows_of):
    def flows(count):
        ports = (port(f"p{number}", "big") for number in range(count))
        shadows = shadows_of(switch("big", "10.0.0.0/22"), *ports)
        assert trace(shadows, "p0", "p1").verdict == "delivered"
        return [len(mirror.compiler.output) for mirror in shadows._shadows.values()]

    assert flows(600) == flows(300)
