"""A live cluster's objects give one cluster, whatever they hold and in whatever order they come."""

import random
from copy import deepcopy
from pathlib import Path

import pytest
import yaml

from ryu_apps.kinds import FOLLOWED, manifest
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.pipelines.netfilter.rules import node_elements
from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.cluster_network import DEFAULT_NETWORK
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.kubernetes.objects import key_of, observe
from ryu_apps.sources.kubernetes.projection import Projection
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key, every

OBJECTS = list(yaml.safe_load_all(Path(__file__).with_name("cluster.yaml").read_text()))
for age, document in enumerate(OBJECTS):
    document["metadata"] |= {
        "uid": f"uid-{age}",
        "creationTimestamp": f"2026-01-01T00:00:{age:02}Z",
    }
ODD_VALUES = [None, "", "moon", -1, 2**40, 1.5, True, [], {}, [None], [{}], {"moon": 1}, "::1/128"]


class Live:
    def __init__(self, *documents, is_ours=True):
        self.cluster, self.projection = Cluster(), Projection()
        self.projection.facts.first_network = DEFAULT_NETWORK if is_ours else None
        self.hear(documents)

    def hear(self, documents=(), gone=()):
        news = dict.fromkeys(map(key, gone))
        news |= {key(one): observe(one["kind"], deepcopy(one)) for one in documents}
        self.projection.apply(draft := Draft(self.cluster), news, ())
        self.cluster.apply(draft.changes())

    def without_ids(self):
        """Policies' ids go by order of arrival, and mean nothing outside one bridge."""
        shown = {str(key): manifest(one) for key, one in self.cluster.resources.items()}
        for one in shown.values():
            one.get("status", {}).pop("id", None)
        return {key: {"status": {}} | one for key, one in shown.items()}

    def compile(self):
        for node in self.cluster.find(every(HostSubnet)):
            for root in (BR0.root, node_elements):
                Compiler(root, self.cluster, node.name, None).settle()


def key(document):
    return key_of(document["kind"], document)


def named(kind, name):
    return deepcopy(
        next(one for one in OBJECTS if (one["kind"], one["metadata"]["name"]) == (kind, name))
    )


def places(value, skip=("metadata", "kind", "apiVersion")):
    """Every container and key in a document, apart from what the API server itself checks."""
    for step in value if isinstance(value, dict) else range(len(value)):
        if step not in skip:
            yield value, step
            if isinstance(value[step], dict | list):
                yield from places(value[step], ())


def test_the_example_is_sound_and_has_every_kind_that_restricts():
    assert Live(*OBJECTS).projection.problems == {}
    assert {kind.__name__ for kind in FOLLOWED if kind.restricts} <= {
        one["kind"] for one in OBJECTS
    }


@pytest.mark.parametrize("seed", range(20))
def test_order_and_batches_make_no_difference(seed):
    rng, live = random.Random(seed), Live()
    for _ in range(6):
        live.hear(rng.sample(OBJECTS, 8), gone=rng.sample(OBJECTS, 5))
        live.compile()
    rest = rng.sample(OBJECTS, len(OBJECTS))
    while rest:
        live.hear([rest.pop() for _ in range(min(rng.randint(1, 4), len(rest)))])
    assert live.without_ids() == Live(*OBJECTS).without_ids()
    assert live.projection.problems == {}


@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_any_value_anywhere_troubles_no_other_tenant(seed, is_ours):
    rng, live = random.Random(seed), Live(*OBJECTS, is_ours=is_ours)
    targets = [
        one
        for one in OBJECTS
        if one["metadata"].get("namespace") == "red" or "Polic" in one["kind"]
    ]
    for original in rng.choices(targets, k=25):
        container, step = rng.choice(list(places(odd := deepcopy(original))))
        container[step] = rng.choice(ODD_VALUES)
        live.hear([odd])
        live.compile()
        assert set(live.projection.problems) <= {key(odd)}
        assert live.cluster.get(Pod, "db", "blue").status.port
        live.hear([original])


@pytest.mark.parametrize(
    ("spec", "selected", "rules"),
    [
        ({"ingress": [{"moon": 1}, {}]}, {"app": "web"}, 1),
        ({"moon": 1, "ingress": [{}]}, {"app": "web"}, 0),
        ({"podSelector": {"moon": 1}, "ingress": [{}]}, {}, 0),
    ],
)
def test_a_network_policy_that_cannot_be_read_still_isolates(spec, selected, rules):
    policy = named("NetworkPolicy", "web")
    policy["spec"] |= spec
    live = Live(*OBJECTS)
    live.hear([policy])
    kept = live.cluster.at(key(policy)).spec
    assert (dict(kept.pod_selector.match_labels), len(kept.ingress)) == (selected, rules)
    assert "moon" in live.projection.problems[key(policy)]


def test_the_older_of_two_services_has_the_address_until_it_goes():
    older, newer = named("Service", "web"), named("Service", "web")
    newer["metadata"] |= {"name": "a-copy", "creationTimestamp": "2026-02-01T00:00:00Z"}
    live = Live(newer, *OBJECTS)
    assert set(live.projection.problems) == {key(newer)}
    live.hear(gone=[older])
    assert live.cluster.at(key(newer)).ip == older["spec"]["clusterIP"]
    assert live.projection.problems == {}


def test_a_recorded_subnet_is_taken_back_from_a_node_that_was_only_given_it():
    live = Live(named("Node", "two"))
    record = named("HostSubnet", "one") | {"subnet": live.cluster.get(HostSubnet, "two").subnet}
    live.hear([named("Node", "one"), record])
    subnets = {one.name: one.subnet for one in live.cluster.find(every(HostSubnet))}
    assert subnets["one"] == record["subnet"] != subnets["two"]


def test_namespaces_share_a_vnid_only_in_multitenant_mode():
    live, network = Live(*OBJECTS), named("ClusterNetwork", "default")
    live.hear([named("NetNamespace", "red") | {"metadata": {"name": "blue"}, "netname": "blue"}])
    assert len({live.cluster.get(NetNamespace, name).vnid for name in ("red", "blue")}) == 2
    live.hear([network | {"pluginName": "multitenant"}])
    assert {live.cluster.get(NetNamespace, name).vnid for name in ("red", "blue")} == {77}


def test_a_bad_or_deleted_cluster_network_changes_nothing():
    network = named("ClusterNetwork", "default") | {"pluginName": "multitenant"}
    live = Live(*OBJECTS, network)
    before = dict(live.cluster.resources)
    live.hear([network | {"pluginName": "moon"}])
    assert live.cluster.resources == before
    assert list(live.projection.problems) == [Key("ClusterNetwork", "", "default")]
    live.hear(gone=[network])
    assert live.cluster.resources == before


def test_cluster_dns_is_global_in_multitenant_mode_unless_it_is_recorded_otherwise():
    system = {"kind": "Namespace", "metadata": {"name": "kube-system"}}
    network = named("ClusterNetwork", "default")
    assert Live(system, network).cluster.get(NetNamespace, "kube-system").vnid != 0
    live = Live(system, network | {"pluginName": "multitenant"})
    assert live.cluster.get(NetNamespace, "kube-system").vnid == 0
    live.hear([system | {"kind": "NetNamespace", "netid": 50}])
    assert live.cluster.get(NetNamespace, "kube-system").vnid == 50
