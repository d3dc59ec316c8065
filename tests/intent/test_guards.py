"""Guards deny just what is open only while nodes are out of step, and cost what a write touches."""

from itertools import permutations, product

import pytest

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.intent.classes import Classifier
from ryu_apps.intent.crossings import crossings
from ryu_apps.intent.evaluate import PORTED_PROTOCOLS, Evaluator
from ryu_apps.intent.transitions import guards_for
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission import admit
from ryu_apps.state.addresses import ip_number
from ryu_apps.state.cluster import Draft
from ryu_apps.state.resource import every
from ryu_apps.state.spans import common, merged, without
from tests.analysis.trace.test_specification import NAMESPACES
from tests.analysis.trace.test_tiers import TieredWorld
from tests.support.cluster_policies import ALL, admin, rule, within
from tests.support.manifests import cluster_of, pod, policy, selector
from tests.support.writing import manifests

OUTSIDE = "8.8.8.8", "198.51.100.1", "203.0.113.1"


def drafted(cluster, documents, **options):
    draft = Draft(cluster)
    admit.apply(draft, manifests(*documents), **options)
    return draft


def classes_by_address(view):
    classifier = Classifier(view, {one.namespace for one in view.find(every(Pod))})
    inside = {pod.ip: one for one in classifier.classify(view.find(every(Pod))) for pod in one.pods}
    return inside | {address: classifier.outside_at(ip_number(address)) for address in OUTSIDE}


def leaks_all_guarded(draft):
    """Judges every pair, holds the guards equal to the result, and counts the pairs that leak."""
    guards = guards_for(draft, draft.changes())
    classes = [classes_by_address(view) for view in (draft.base, draft)]
    pairs = (pair for pair in permutations(classes[0], 2) if pair[0] not in OUTSIDE)
    evaluator, leaks = Evaluator(), 0
    for (client, server), protocol in product(pairs, PORTED_PROTOCOLS):
        (left, leaves), (arrived, arrives) = (
            [judge(one[client], one[server], protocol) for one in classes]
            for judge in (evaluator.leaving, evaluator.arriving)
        )
        mixed = merged(common(left, arrives) + common(leaves, arrived))
        leaking = list(without(mixed, common(left, arrived) + common(leaves, arrives)))
        guarded = merged(
            (first, last)
            for guard in guards
            if Blocks(guard.clients).holds(client) and Blocks(guard.servers).holds(server)
            for named, first, last in guard.ports
            if named == protocol
        )
        assert guarded == leaking, (client, server, protocol)
        leaks += bool(leaking)
    return leaks


@pytest.mark.parametrize("seed", [6, 12, 3])
def test_a_write_that_changes_everything(seed):
    cluster = cluster_of(*TieredWorld(seed).manifests())
    assert leaks_all_guarded(drafted(cluster, TieredWorld(seed + 600).manifests(), prune=True))


@pytest.mark.parametrize(
    "kinds",
    ["Pod", "Namespace", "Policy", "Policy EgressFirewall", "Pod Namespace Policy"],
)
def test_writes_of_a_few_resources(kinds):
    leaks = 0
    for seed in range(0, 180, 6):
        world, following = TieredWorld(seed), TieredWorld(seed + 600)
        cluster = cluster_of(*world.manifests())
        wanted = [one for one in following.manifests() if one["kind"].endswith((*kinds.split(),))]
        leaks += leaks_all_guarded(drafted(cluster, world.random.sample(wanted, len(NAMESPACES))))
    assert leaks


def tenants(count):
    """Each namespace's pods may call only each other, on both sides."""
    own = [{"podSelector": selector(app="web")}]
    for number in range(count):
        yield from (pod(f"ns-{number}/{app}", labels={"app": app}) for app in ("web", "db"))
        yield policy(f"ns-{number}/own", ingress=[{"from": own}], egress=[{"to": own}])


def test_a_deny_that_moves_for_every_namespace():
    shut = [rule("Deny", ALL)]
    cluster = cluster_of(*tenants(6), admin("a", 1, ALL, [rule("Allow", ALL)], shut))
    assert leaks_all_guarded(drafted(cluster, [admin("a", 1, ALL, shut)]))


@pytest.mark.parametrize(
    ("write", "namespaces"),
    [
        (admin("a", 1, ALL, [rule("Deny", within("ns-1"))]), {"ns-1", "ns-2"}),
        (admin("b", 2, ALL, [rule("Deny", ALL)], [rule("Deny", ALL)]), set()),
        (pod("ns-3/web", labels={"app": "db"}), set()),
    ],
    ids=["a deny moves", "both sides only close", "a pod only leaves sets"],
)
def test_only_the_pods_that_a_write_touches_are_judged(write, namespaces):
    cluster = cluster_of(*tenants(6), admin("a", 1, ALL, [], [rule("Deny", within("ns-2"))]))
    draft = drafted(cluster, [write])
    keys = (key for pair in crossings(draft, draft.changes()) for ends in pair for key in ends)
    assert {key.namespace for key in keys} == namespaces
