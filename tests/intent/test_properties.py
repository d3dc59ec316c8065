"""Seeded properties of what a cluster means, on random tenants, policies and firewalls."""

from itertools import product
from random import Random

import pytest

from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.intent.network_policies import network_policy_rules
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.state.cluster import Change, Cluster
from tests.analysis.trace.test_specification import NAMESPACES, World
from tests.analysis.trace.test_tiers import TieredWorld
from tests.support.manifests import cluster_of, drafted


def verdicts(cluster):
    """Between pods, and from pods to outside ranges."""
    question = Question(sources=NAMESPACES, destinations=(*NAMESPACES, "outside"))
    items = items_by(reach(cluster, question), "pod")
    return {(one.source, one.to, one.protocol, one.span) for one in items}


def flows(cluster):
    compiler = Compiler(BR0.root, cluster, "node-1")
    compiler.settle()
    return compiler.output


def worlds(plain):
    return pytest.mark.parametrize(
        ("kind", "seed"), [*product([World], plain), *product([TieredWorld], range(6))]
    )


@worlds([0, 1, 2, 4, 5, 6, 8, 9])
def test_manifests_applied_one_by_one_in_any_order_give_the_same_verdicts(kind, seed):
    """In networkpolicy mode. Admission refuses a shared VNID that comes before the mode does."""
    world, cluster = kind(seed), Cluster()
    manifests = world.manifests()
    for manifest in Random(seed).sample(manifests, len(manifests)):
        cluster.apply(drafted(cluster, manifest))
    assert verdicts(cluster) == verdicts(cluster_of(*manifests))


@worlds(range(8))
def test_objects_that_arrive_unchecked_in_any_order_end_in_the_same_flows(kind, seed):
    whole, cluster = cluster_of(*kind(seed).manifests()), Cluster()
    compiler = Compiler(BR0.root, cluster, "node-1")
    for key in Random(seed).sample(sorted(whole.resources), len(whole.resources)):
        compiler.notice(cluster.apply([Change(key, None, whole.resources[key])]))
        compiler.settle()
        assert compiler.output == flows(cluster)
    assert compiler.output == flows(whole)
    assert verdicts(cluster) == verdicts(whole)


@worlds(range(8))
def test_a_missing_node_or_vnid_opens_nothing(kind, seed):
    whole = cluster_of(*kind(seed).manifests())
    between_pods = {one for one in verdicts(whole) if "pod-" in one[0] and "pod-" in one[1]}
    for gone in (key for key in whole.resources if key.kind in ("HostSubnet", "NetNamespace")):
        rest = Cluster([one for key, one in whole.resources.items() if key != gone])
        assert {
            one for one in verdicts(rest) if "pod-" in one[0] and "pod-" in one[1]
        } <= between_pods


@pytest.mark.parametrize("seed", range(8))
def test_a_policy_that_fails_to_compile_costs_no_other_namespace_a_flow(seed, monkeypatch):
    cluster = cluster_of(*World(seed).manifests())
    healthy, bad = (
        flows(cluster),
        min(key for key in cluster.resources if key.kind == "NetworkPolicy"),
    )

    def failing(policy):
        if policy.key == bad:
            raise RuntimeError("broken")
        return network_policy_rules(policy)

    monkeypatch.setattr("ryu_apps.pipelines.openshift.policy.network_policy_rules", failing)
    compiler = Compiler(BR0.root, cluster, "node-1")
    compiler.tolerates_errors = True
    compiler.settle()
    assert {owner.namespace for owner in compiler.errors()} <= {bad.namespace}
    others = {slot for slot, one in healthy.items() if one.owner.namespace != bad.namespace}
    assert {
        slot for slot in others - compiler.output.keys() if healthy[slot].owner.namespace
    } == set()
