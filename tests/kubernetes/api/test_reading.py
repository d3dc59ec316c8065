"""`reach`, `trace` and `check` on a live cluster that has another network plugin."""

import json

import pytest

from tests.kubernetes.api import objects
from tests.support.user import User

SHOP = {("shop/web", "shop/db"), ("shop/db", "shop/web"), ("shop/web", "shop/job")}
SHOP |= {("shop/job", "shop/web"), ("shop/db", "shop/job")}


@pytest.fixture(scope="module")
def plane(control_plane):
    control_plane.apply(objects.READER)
    objects.add_node(control_plane, "one", "192.168.7.1")
    objects.add_node(control_plane, "two", "192.168.7.2")
    objects.add_namespace(control_plane, "shop")
    objects.add_pod(control_plane, "shop/web", "one", "10.244.0.5")
    objects.add_pod(control_plane, "shop/db", "two", "10.244.1.5")
    objects.add_pod(control_plane, "shop/job")
    control_plane.apply(objects.admitting("shop", "db", "web"))
    return control_plane


@pytest.fixture(scope="module")
def reader(plane):
    return "--kubeconfig", plane.kubeconfig_of_user("ann", "readers")


@pytest.fixture
def ryushift():
    with User() as user:
        yield user


def test_reach_needs_only_to_list_and_equals_that_of_an_export(plane, reader, ryushift):
    live = json.loads(ryushift("reach", *reader, "-p", 80, "-o", "json"))
    assert objects.pairs(live) == SHOP
    export = plane.kubectl("get", "nodes,namespaces,pods,networkpolicies", "-A", "-o", "yaml")
    saved = json.loads(ryushift("reach", "-f", "-", "-p", 80, "-o", "json", input=export))
    assert live["items"] == saved["items"]


def test_trace_uses_the_clusters_own_addresses(reader, ryushift):
    def verdict(source):
        return json.loads(ryushift("trace", source, "10.244.1.5", "-p", 80, *reader, "-o", "json"))

    assert verdict("shop/web")["verdict"] == "delivered"
    assert verdict("shop/job")["verdict"] == "dropped"


def test_check_names_the_object_of_a_finding(plane, reader, ryushift):
    plane.apply(objects.admitting("shop", "absent", "web"))
    lines = ryushift("check", *reader).splitlines()
    sarif = json.loads(ryushift("check", *reader, "-o", "sarif"))
    plane.kubectl("delete", "networkpolicy", "absent", "-n", "shop")
    assert any(line.startswith("NetworkPolicy shop/absent: spec.podSelector") for line in lines)
    assert not any("apiVersion" in line for line in lines)
    assert all("logicalLocations" in one["locations"][0] for one in sarif["runs"][0]["results"])


def test_a_change_can_be_tried_against_the_cluster(reader, ryushift):
    change = json.dumps(objects.admitting("shop", "db", "job"))
    shown = ryushift("reach", *reader, "--against", "-", "-p", 80, "-o", "json", input=change)
    changed = {(one["from"], one["to"], one["allowed"]) for one in json.loads(shown)["items"]}
    assert changed == {("shop/web", "shop/db", False), ("shop/job", "shop/db", True)}


def test_a_context_is_chosen_by_name(reader, ryushift):
    assert "Valid" in ryushift("check", *reader, "--context", "test")
    assert "staging" in ryushift("check", *reader, "--context", "staging", status=2)
    ryushift.env["KUBECONFIG"] = str(reader[1])
    assert "Valid" in ryushift("check", "--context", "test")


@pytest.mark.parametrize("text", ["", "[1]", "clusters: {", "\0"])
def test_a_file_that_is_no_kubeconfig_is_named(ryushift, tmp_path, text):
    (path := tmp_path / "config").write_text(text)
    assert f"{path}: cannot be used" in ryushift("reach", "--kubeconfig", path, status=2)


def test_refused_credentials_say_so(plane, ryushift):
    path = plane.write_kubeconfig("expired", {"token": "wrong"})
    assert "credentials are refused" in ryushift("check", "--kubeconfig", path, status=1)


def test_policies_that_cannot_be_listed_give_no_verdict_unasked(plane, ryushift):
    plane.kubectl("create", "clusterrole", "pods", "--verb=list", "--resource=pods,namespaces")
    plane.kubectl("create", "clusterrolebinding", "pods", "--clusterrole=pods", "--user=bob")
    bob = "--kubeconfig", plane.kubeconfig_of_user("bob")
    assert "--skip-unsupported" in ryushift("reach", *bob, status=2)
    report = json.loads(ryushift("reach", *bob, "--skip-unsupported", "-o", "json"))
    assert any("without networkpolicies" in notice for notice in report["notices"])


def test_an_unreadable_deny_closes_its_subject_alone(plane, reader, ryushift):
    objects.add_admin_crd(plane)
    objects.add_namespace(plane, "bank")
    objects.add_pod(plane, "bank/vault", "one", "10.244.0.6")
    plane.apply(objects.admin_policy("odd", "bank", [{"action": "Deny", "from": [{"moon": 1}]}]))
    report = json.loads(ryushift("reach", *reader, "-p", 80, "-o", "json"))
    found = objects.pairs(report)
    assert found > SHOP
    assert ("bank/vault", "shop/web") in found
    assert not any(to == "bank/vault" for _, to in found)
    assert any(notice.startswith("AdminNetworkPolicy odd: ") for notice in report["notices"])


def test_another_plugins_policies_are_not_passed_over_in_silence(plane, reader, ryushift):
    objects.add_crd(plane, "CiliumNetworkPolicy", "ciliumnetworkpolicies", "cilium.io/v2")
    assert "Valid" in ryushift("check", *reader)
    policy = {"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy"}
    plane.apply(policy | {"metadata": {"name": "a"}})
    assert "ciliumnetworkpolicies" in ryushift("check", *reader, status=2)
    assert "NOT enforced" in ryushift("check", *reader, "--skip-unsupported")
