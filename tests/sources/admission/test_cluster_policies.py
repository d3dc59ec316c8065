"""Admission of admin policies, user-defined networks, EgressFirewalls and EgressIPs."""

import pytest

from ryu_apps.errors import ConflictError, InvalidError
from ryu_apps.intent.policy import rules_in
from ryu_apps.intent.transitions import guards_for
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.sources.admission import admit
from ryu_apps.state.cluster import Draft
from tests.support.cluster_policies import (
    ALL,
    PRIMARY,
    admin,
    as_alpha_2,
    baseline,
    cluster_network,
    egress_firewall,
    egress_ip,
    rule,
    user_network,
    within,
)
from tests.support.manifests import namespace, net_namespace, network, pod, resource
from tests.support.services import firewall
from tests.support.writing import State, manifests

BACKWARDS = {"action": "Deny", "peers": [ALL], "ports": [{"portRange": {"start": 9, "end": 8}}]}
TEAM = [namespace(name, team="a", **PRIMARY) for name in ("red", "blue")]
TEAM_NETWORK = cluster_network("team", team="a")
NODES = [resource("v1", "Node", name, {"k8s.ovn.org/egress-assignable": ""}) for name in "ab"]


def egress(*rules):
    return admin("a", 1, ALL, egress=rules)


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (admin("a", 1001, ALL), "spec.priority: expected a number from 0 to 1000"),
        (admin("a", 1, {}), "spec.subject: needs exactly one of namespaces, pods"),
        (admin("a", 1, ALL, [rule("Deny", {"nodes": {}})]), r"from\[0\].nodes: unknown field"),
        (egress(rule("Deny")), r"egress\[0\].to: needs at least one peer"),
        (egress(rule("Deny", {"networks": []})), r"to\[0\]: needs exactly one of"),
        (egress(rule("Deny", {"networks": ["10.0.0.1"]})), "expected a CIDR"),
        (egress(rule("Deny", {"nodes": {}}, ports=["web"])), "only pods have named ports"),
        (egress(rule("Deny", {"domainNames": ["a.test"]})), "can only be allowed"),
        (egress(rule("Allow", {"domainNames": ["a.*.test"]})), "expected a DNS name"),
        (egress(rule("Accept", ALL)), "expected Allow or Deny or Pass"),
        (egress(BACKWARDS), "end: expected a number from 9"),
        (egress(*[rule("Deny", ALL)] * 101), "101 entries, but the limit is 100"),
        (as_alpha_2(egress(rule("Deny", ALL, ports=[0]))), r"protocols\[0\]: expected a number"),
        (baseline(ALL, [rule("Pass", ALL)]), "no tier follows the baseline"),
        (baseline(ALL) | {"metadata": {"name": "b"}}, 'metadata.name: expected "default"'),
        (user_network("red/net", "primary"), 'did you mean "Primary"'),
        (user_network("red/net") | {"spec": {"topology": "Layer3"}}, "spec.layer3: missing"),
        (egress_firewall("red") | {"metadata": {"name": "b"}}, 'expected "default"'),
        (egress_firewall("red", ("Deny", "0.0.0.0/0", "TCP 70000")), r"ports\[0\].port"),
        (egress_ip("e", [], "red"), "needs at least one address"),
        (egress_ip("e", ["10.128.0.9"], "red"), "spec.egressIPs"),
    ],
)
def test_a_fault_is_refused_with_its_field(manifest, words):
    with pytest.raises((InvalidError, ConflictError), match=words):
        State(manifest)


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        ([network("multitenant"), egress()], "not enforced in multitenant mode: AdminNetwork"),
        ([user_network("red/net", "Secondary")], "secondary networks is not judged"),
        ([user_network("red/net")], "for want of the label k8s.ovn.org/primary"),
        ([egress(rule("Deny", {"nodes": {"matchLabels": {"a": "b"}}}))], "no Node has its labels"),
        ([namespace("red", **PRIMARY)], "a primary network that is not there"),
        ([egress(rule("Allow", {"domainNames": ["*.a.test"]}))], "matches only ExternalHosts"),
        ([firewall("red", "Deny 0.0.0.0/0"), egress_firewall("red")], "supersedes it"),
        ([egress_ip("e", ["192.0.2.77"], "red")], "no live node has the label"),
    ],
)
def test_what_has_no_effect_gets_a_notice(documents, words):
    assert words in State(*documents).notices


def test_an_export_recreates_the_cluster_and_changes_nothing_when_applied_again():
    rules = [rule("Deny", {"nodes": {}}, ALL, ports=[22]), rule("Pass", within("red", a="b"))]
    state = State(
        *TEAM, TEAM_NETWORK, *NODES, egress(*rules), as_alpha_2(egress(*rules)), baseline(ALL),
        egress_firewall("red", ("Deny", {}, "TCP")), egress_ip("e", ["192.0.2.77"], "red"),
    )  # fmt: skip
    assert state.write(*state.export()) == []
    assert State(*state.export()).resources == state.resources


def test_a_networks_namespaces_share_a_vnid_for_as_long_as_they_are_on_it():
    state = State(*TEAM, namespace("green"))
    alone = state.vnids()
    state.write(TEAM_NETWORK)
    shared = state.vnids()["red"]
    assert state.vnids()["blue"] == shared not in alone.values()
    state.write(namespace("green", team="a", **PRIMARY), namespace("blue"))
    assert state.vnids()["green"] == state.vnids()["red"] == shared != state.vnids()["blue"]
    state.delete("ClusterUserDefinedNetwork", "team")
    assert len(set(state.vnids().values())) == 4


def test_a_namespace_has_one_primary_network():
    with pytest.raises(ConflictError, match="already has a primary network, ClusterUserDefined"):
        State(*TEAM, TEAM_NETWORK).write(user_network("red/own"))


def test_an_egress_network_policy_closes_every_namespace_that_shares_its_vnid():
    joined = [net_namespace(name, netid=11) for name in ("red", "blue")]
    state = State(network("multitenant"), *joined, firewall("red", "Allow 0.0.0.0/0"))
    assert "since its VNID is shared" in [one.name for one in rules_in(state, "blue")]


def test_an_egress_ips_addresses_go_to_different_nodes_and_stay_there():
    def assigned():
        return {one.egress_ip: one.node for one in state.one("EgressIP", "e").status.items}

    state = State(*NODES, egress_ip("e", ["192.0.2.77", "192.0.2.78", "192.0.2.79"], "red"))
    assert assigned() == {"192.0.2.77": "a", "192.0.2.78": "b"}
    state.write(egress_ip("e", ["192.0.2.78", "192.0.2.79"], "red"))
    assert assigned() == {"192.0.2.78": "b", "192.0.2.79": "a"}
    with pytest.raises(ConflictError, match="already used by EgressIP e"):
        state.write(egress_ip("other", ["192.0.2.78"], "blue"))


def test_only_a_write_that_changes_both_sides_pays_for_a_guard():
    def is_guarded(*documents):
        draft = Draft(state)
        admit.apply(draft, manifests(*documents))
        return bool(guards_for(draft, draft.changes()))

    shut, opened = [rule("Deny", ALL)], [rule("Allow", ALL)]
    labelled = {"namespaces": {"matchLabels": {"shut": "in"}}}
    state = State(pod("red/a"), pod("red/b"), admin("a", 1, ALL, opened, shut))
    assert not is_guarded(admin("a", 1, ALL, shut, shut))
    assert is_guarded(admin("a", 1, ALL, shut, opened))
    state.write(admin("first", 0, labelled, shut, opened))
    assert is_guarded(namespace("red", shut="in"))


def test_flows_grow_as_subjects_plus_peers_plus_ports():
    def flows(size):
        pods = [pod(f"{name}/p{n}", labels={"a": "b"}) for name in "xy" for n in range(20)]
        for one in (*pods[size:20], *pods[20 + size :]):
            one["metadata"]["labels"] = {}
        rules = [rule("Deny", within("y", a="b"), ports=range(1, size + 1))]
        compiler = Compiler(
            BR0.root, State(*pods, admin("a", 1, within("x", a="b"), rules)), "node-1"
        )
        compiler.settle()
        return len(compiler.flows())

    assert flows(20) - flows(10) == 10 * (2 + 1 + 1)
