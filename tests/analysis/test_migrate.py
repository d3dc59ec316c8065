"""`migrate`, on seeded multitenant clusters."""

import json
from random import Random

import pytest
import yaml
from click.testing import CliRunner

from ryu_apps.analysis.migrate import migrate
from ryu_apps.analysis.reach.question import Question
from ryu_apps.analysis.reach.reach import reach
from ryu_apps.analysis.reach.report import items_by
from ryu_apps.cli import main
from ryu_apps.intent import migration
from ryu_apps.intent.equivalence import Difference
from ryu_apps.lab.handle import Probe
from tests.support.calls import call
from tests.support.manifests import cluster_of, net_namespace, network, pod, policy, text
from tests.support.services import endpoints, external_host, firewall, host_subnet, service
from tests.support.verdicts import holds

NAMES = ("default", "red", "blue", "green", "grey")
HOSTS = {"partner": "203.0.113.1", "rival": "203.0.113.200"}
PODS = [f"{name}/app" for name in NAMES]
PINNED = "192.0.2.50"
DESTINATIONS = ("0.0.0.0/0", "0.0.0.0/32", "203.0.113.0/25", "203.0.113.200/32", "partner")
MULTITENANT = network("multitenant")


def sdn_cluster(seed):
    choose = (random := Random(seed)).choice
    pinned = choose(NAMES[1:])
    return [
        MULTITENANT,
        host_subnet(
            "node-1",
            "192.0.2.1",
            **choose([{"egressIPs": [PINNED]}, {"egressCIDRs": ["192.0.2.0/24"]}]),
        ),
        host_subnet("node-2", "192.0.2.2"),
        *(external_host(*one) for one in HOSTS.items()),
        *(pod(name, choose(["node-1", "node-2"])) for name in PODS),
        *(
            net_namespace(
                name, netid=choose([0, 11, 11, 12, 13]), egressIPs=[PINNED] * (name == pinned)
            )
            for name in NAMES[1:]
        ),
        *(
            firewall(name, *(f"{choose(['Allow', 'Deny'])} {choose(DESTINATIONS)}" for _ in "abc"))
            for name in random.sample(NAMES, 2)
        ),
        policy(f"{choose(NAMES)}/dormant"),
    ]


@pytest.fixture
def run(tmp_path):
    def migrating(documents, *options, status=0):
        (path := tmp_path / "sdn.json").write_text(text(*documents))
        result = CliRunner().invoke(main, ["migrate", "-f", str(path), *options])
        assert result.exit_code == status, result.output
        return list(yaml.safe_load_all(result.stdout)), result.stderr

    return migrating


def verdicts(documents):
    items = items_by(reach(cluster_of(*documents), Question()), "pod")
    ends = {*PODS, *HOSTS}
    return {
        (one.source, one.to, one.protocol, one.span)
        for one in items
        if {one.source, one.to} <= ends
    }


@pytest.mark.parametrize("seed", range(20))
def test_the_printed_resources_allow_just_what_the_sdn_did(run, seed):
    before = sdn_cluster(seed)
    printed, said = run(before)
    assert {one["kind"] for one in printed} <= {"NetworkPolicy", "EgressFirewall", "EgressIP"}
    assert "Proved: no connection" in said
    assert "/dormant, which multitenant mode ignores" in said
    kept = [one for one in before if one["kind"] in ("Pod", "ExternalHost")]
    kept.append(network("networkpolicy"))
    assert verdicts([*kept, *printed]) == verdicts(before) != verdicts(kept)


def test_real_packets_fare_the_same_before_and_after(run, start_lab):
    before = sdn_cluster(3)
    lab, allowed = start_lab(text(*before)), {one[:2] for one in verdicts(before)}
    probes = [Probe(a, b, 80) for a in PODS for b in (*PODS, *HOSTS) if a != b]
    expected = [[one for one in probes if (one[:2] in allowed) is way] for way in (True, False)]
    expected[0] += [(node, one, 80) for node in ("node-1", "node-2") for one in PODS]
    leaving = [one[:2] for one in expected[0] if one[1] in HOSTS]

    def callers():
        holds(lab, *expected)
        return [call(lab, *one).caller for one in leaving]

    seen = callers()
    [whole], _ = run(before, "--whole", "-o", "json")
    lab.apply(json.dumps(whole), prune=True)
    assert lab.api.get("/v1/egressnetworkpolicies")["items"] == []
    assert callers() == seen
    assert PINNED in seen


@pytest.mark.parametrize(
    ("wrong", "difference"),
    [
        ("_global_peers", Difference("pods of default", "pods of red", opens=False)),
        ("_firewall", Difference("pods of red", "8.8.8.8/32", opens=True)),
    ],
)
def test_the_proof_finds_a_wrong_translation_even_with_no_pod(monkeypatch, wrong, difference):
    cluster = cluster_of(MULTITENANT, firewall("red", "Deny 8.8.8.8/32"))
    assert migrate(cluster).differences == []
    itself = (migration._namespaces(["red"]),)
    monkeypatch.setattr(migration, wrong, lambda *_: None if wrong == "_firewall" else itself)
    assert difference in migrate(cluster).differences


def test_an_egress_ip_that_no_node_has_would_open_the_outside(run):
    _, said = run([MULTITENANT, net_namespace("red", egressIPs=[PINNED])], status=1)
    assert "opens: pods of red -> 0.0.0.0/" in said
    assert "Proved" not in said


def test_what_has_no_equivalent_is_named(run):
    multicast = {"netnamespace.network.openshift.io/multicast-enabled": "true"}
    joined = [net_namespace(name, multicast, netid=11) for name in ("red", "blue")]
    outside = service("red/bank", 80), endpoints("red/bank", [HOSTS["partner"]], 80)
    _, said = run([MULTITENANT, *joined, *outside])
    assert "no equivalent: NetNamespace blue: multicast will stay within the namespace" in said
    assert "no equivalent: Service red/bank: today only VNIDs 11 and 0 may call it" in said
