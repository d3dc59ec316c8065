"""A connection that is denied before a write and after it is never open in between."""

import pytest

from ryu_apps.intent.transitions import guards_for
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from tests.support.logical import acl, group, port, switch
from tests.support.manifests import network, node, pod, policy, text
from tests.support.probes import probing
from tests.support.writing import State, manifests

PODS = pod("red/web"), pod("blue/db", "node-2"), pod("blue/app")
PORTS = switch("s", "10.0.0.0/24"), port("a", "s"), port("b", "s", "node-2"), port("c", "s")
SAME_NAMESPACE = [{"from": [{"podSelector": {}}]}]
EGRESS_SHUT = policy("red/out", policyTypes=["Egress"])
EGRESS_OPEN = policy("red/out", policyTypes=["Egress"], egress=[{}])
INGRESS_SHUT = policy("blue/in", ingress=SAME_NAMESPACE)
INGRESS_OPEN = policy("blue/in", ingress=[{}])


@pytest.fixture(scope="module")
def lab(start_lab):
    groups = group("client", "a"), group("server", "b")
    return start_lab(text(node("node-1"), node("node-2"), *PODS, *PORTS, *groups))


def alternate(lab, states, allowed, denied, **options):
    lab.apply(text(*states[1]))
    with probing(lab, [allowed], [denied], **options):
        for turn in range(40):
            lab.api.apply(text(*states[turn % 2]))


@pytest.mark.parametrize(
    "states",
    [
        [(EGRESS_SHUT, INGRESS_OPEN), (EGRESS_OPEN, INGRESS_SHUT)],
        [(network("multitenant"),), (network("networkpolicy"), EGRESS_SHUT, INGRESS_OPEN)],
    ],
    ids=["from egress to ingress", "from tenancy to egress"],
)
def test_a_deny_that_moves_between_nodes_lets_nothing_through(lab, states):
    alternate(lab, states, ("blue/app", "blue/db"), ("red/web", "blue/db"))


def test_an_acl_that_moves_between_nodes_lets_nothing_through(lab):
    a = f"{lab.address('a')}/32"
    states = [
        [acl("deny", "client", "from-lport", "drop", protocol="UDP")],
        [acl("deny", "server", "to-lport", "drop", protocol="UDP", source={"cidrs": [a]})],
    ]
    alternate(lab, states, ("c", "b"), ("a", "b"), lossless=False)


@pytest.mark.parametrize(
    ("write", "is_guarded"),
    [
        ((EGRESS_OPEN, INGRESS_SHUT), True),
        ((EGRESS_OPEN,), False),
        ((INGRESS_SHUT,), False),
        ((pod("red/new"),), False),
    ],
)
def test_only_a_write_that_moves_a_deny_pays_for_a_guard(write, is_guarded):
    draft = Draft(State(*PODS, EGRESS_SHUT, INGRESS_OPEN))
    admit.apply(draft, manifests(*write))
    assert bool(guards_for(draft, draft.changes())) == is_guarded
