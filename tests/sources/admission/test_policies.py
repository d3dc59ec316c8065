import re

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.state.addresses import is_ipv6
from tests.support.writing import State, network, of


def policy(name="p", **spec):
    return of("NetworkPolicy", f"red/{name}", spec=spec)


def block(cidr, *holes):
    return {"from": [{"ipBlock": {"cidr": cidr, "except": holes}}]}


def expression(**fields):
    return {"from": [{"podSelector": {"matchExpressions": [{"key": "app", **fields}]}}]}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"from": [{}]}, "from[0]: a peer needs podSelector"),
        ({"from": [{"podSelector": None}]}, "from[0]: a peer needs podSelector"),
        ({"from": [{"podSelector": {}, "ipBlock": {"cidr": "10.0.0.0/8"}}]}, "two peers"),
        ({"from": [{"namespaceSelector": {"matchLabels": {"a": "*"}}}]}, "matchLabels.a"),
        (block("10.0.0.1"), "ipBlock.cidr: expected a CIDR"),
        (block("10.0.0.0/255.0.0.0"), "ipBlock.cidr: expected a CIDR"),
        (
            block("10.0.0.0/8", "11.0.0.0/16"),
            "except[0]: expected a smaller CIDR within 10.0.0.0/8",
        ),
        (block("10.0.0.0/8", "10.0.0.0/8"), "except[0]: expected a smaller"),
        (block("::/0", "10.0.0.0/8"), "except[0]: expected a smaller"),
        (expression(operator="In"), "values: the operator In needs at least one"),
        (expression(operator="Exists", values=["a"]), "values: the operator Exists takes none"),
        (expression(operator="in", values=["a"]), 'did you mean "In"'),
        ({"ports": [{"port": 0}]}, "ports[0].port: expected a number from 1 to 65535"),
        ({"ports": [{"port": "80-90"}]}, "ports[0].port: expected a port name"),
        ({"ports": [{"port": 90, "endPort": 80}]}, "endPort: expected a number from 90"),
        ({"ports": [{"port": "http", "endPort": 90}]}, "endPort: needs a port"),
        ({"ports": [{"endPort": 90}]}, "endPort: needs a port"),
    ],
)
def test_what_kubernetes_refuses_is_refused(rule, message):
    with pytest.raises(InvalidError, match=re.escape(message)):
        State(policy(ingress=[rule]))


def test_too_many_rules_are_refused():
    with pytest.raises(InvalidError, match="egress: 513 entries, but the limit is 512"):
        State(policy(egress=[{}] * 513))


def test_an_ipv6_block_stays_a_peer_so_that_its_rule_does_not_open():
    [rule] = State(policy(ingress=[block("::/0")])).one("NetworkPolicy", "red/p").spec.ingress
    assert [is_ipv6(peer.ip_block.cidr) for peer in rule.peers] == [True]


def test_ids_are_allocated_and_never_taken_from_the_input():
    state = State(policy("a"), policy("b") | {"status": {"id": 1}})
    state.delete("NetworkPolicy", "red/a")
    state.write(policy("b", ingress=[{}]) | {"status": {"id": 7}}, policy("c"))
    assert [state.one("NetworkPolicy", f"red/{name}").status.id for name in "bc"] == [2, 1]


def test_a_policy_says_when_its_mode_does_not_enforce_it():
    state = State(network("multitenant"), policy())
    assert state.notices == "not enforced in multitenant mode: NetworkPolicy red/p"
    assert state.one("NetworkPolicy", "red/p").status.enforced is False
    state.write(network("networkpolicy"))
    assert state.one("NetworkPolicy", "red/p").status.enforced is True


def test_rules_that_policy_types_leave_out_get_a_notice():
    state = State(policy(policyTypes=["Ingress"], egress=[{}]))
    assert "egress rules have no effect" in state.notices
