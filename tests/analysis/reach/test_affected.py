"""`changes` judges only the pairs that a change can affect, and misses nothing by that."""

from random import Random

import pytest

from ryu_apps.analysis.reach import reach
from ryu_apps.analysis.reach.judge import Judge
from ryu_apps.analysis.reach.names import GENERAL
from ryu_apps.analysis.reach.question import Question
from tests.analysis.reach.test_any_change import LABELS, edited, random_policy
from tests.analysis.trace.clusters import deployment
from tests.support.cluster_policies import ALL, admin, egress_firewall, rule, within
from tests.support.manifests import cluster_of, namespace, node, pod, policy, selector
from tests.support.services import service

ACTIONS = ("Allow", "Deny", "Pass")


def random_pod(random, path):
    named = {"name": "http", "containerPort": random.choice((80, 81))}
    one = pod(path, f"node-{random.randint(1, 2)}", random.choice(LABELS), [named])
    one["spec"]["hostNetwork"] = path == "b/host"
    return one


def random_admin_policy(random, name):
    def rules():
        peers = (ALL, within("a"), within("b", app="web"))
        return [
            rule(
                random.choice(ACTIONS),
                random.choice(peers),
                ports=random.choice(((), [80], ["http"])),
            )
            for _ in range(random.randrange(3))
        ]

    return admin(name, ord(name), random.choice((ALL, within("b"))), rules(), rules())


def random_firewall(random):
    to = random.choice(("203.0.113.0/24", "0.0.0.0/0", "www.example.com"))
    return egress_firewall("a", (random.choice(("Allow", "Deny")), to), ("Deny", "198.51.0.0/16"))


def random_block_policy(random):
    """It tells the pods of one node from those of the other."""
    block = {"ipBlock": {"cidr": random.choice(("10.128.0.0/23", "10.129.0.0/23", "0.0.0.0/0"))}}
    rules = random.choice(({"ingress": [{"from": [block]}]}, {"egress": [{"to": [block]}]}))
    return policy("c/block", **rules)


MAKERS = [
    lambda random: namespace("a", team=random.choice(("red", "blue", "green"))),
    *(
        lambda random, path=path: random_pod(random, path)
        for path in ("a/one", "a/two", "b/one", "b/two", "b/host", "c/one")
    ),
    *(lambda random, name=name: random_admin_policy(random, name) for name in "xy"),
    random_firewall,
    random_block_policy,
    lambda random: deployment("d/spread", random.choice((3, 4))),
    lambda random: service(
        "a/door", 80, select={"app": random.choice(("web", "db"))}, type="NodePort"
    ),
]


def every_pair(states, *_, **__):
    return [[(state.sources, state.destinations)] for state in states]


@pytest.mark.parametrize("seed", range(40))
def test_the_result_is_that_of_judging_every_pair(seed, monkeypatch):
    random = Random(seed)
    others = [make(random) for make in MAKERS]
    policies = [random_policy(random, number) for number in range(3)]
    before = cluster_of(node("node-1"), node("node-2"), *others, *policies)
    if seed % 3:
        for index in random.sample(range(len(MAKERS)), 2):
            others[index] = MAKERS[index](random)
    if seed % 3 != 1:
        policies = edited(random, policies)
    after = cluster_of(node("node-1"), node("node-2"), *others, *policies)
    question = Question("tcp", random.choice(((), (80, 81))), from_files=bool(seed % 2))

    found = reach.changes(before, after, question)
    monkeypatch.setattr(reach, "affected", every_pair)
    whole = reach.changes(before, after, question)
    assert (found.items, found.groups) == (whole.items, whole.groups)


@pytest.mark.parametrize(
    ("change", "pairs_for_each_workload"),
    [
        (policy("n0/shut", ingress=[{"from": [{"namespaceSelector": {}}]}]), 4),
        (admin("guard", 1, ALL, [rule("Deny", within("n0"))]), 6),
        (policy("n1/more", ingress=[{"from": [{"namespaceSelector": selector(n="2")}]}]), 0.2),
    ],
)
def test_the_pairs_judged_follow_the_change(change, pairs_for_each_workload, monkeypatch):
    size, judged, between = 80, [], Judge.between
    homes = [namespace(f"n{number}", n=str(number)) for number in range(size)]
    rest = [*homes, *(pod(f"n{number}/web") for number in range(size)), policy("n1/closed")]
    monkeypatch.setattr(Judge, "between", lambda *given: judged.append(given) or between(*given))
    assert reach.changes(cluster_of(*rest), cluster_of(*rest, change), Question("tcp")).items
    assert len(judged) <= pairs_for_each_workload * (size + len(GENERAL))


def test_a_workload_that_a_block_only_splits_is_not_judged_against_all(monkeypatch):
    size, judged, between = 80, [], Judge.between
    rest = [node("node-1"), node("node-2"), *(deployment(f"n{n}/web", 2) for n in range(size))]
    change = policy("n0/near", ingress=[{"from": [{"ipBlock": {"cidr": "10.128.0.0/23"}}]}])
    monkeypatch.setattr(Judge, "between", lambda *given: judged.append(given) or between(*given))
    report = reach.changes(cluster_of(*rest), cluster_of(*rest, change), Question("tcp"))
    assert ["n1/web-1"] in report.groups.values()
    assert len(judged) < size * size / 4
