import json

import pytest

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.kinds import KINDS
from tests.api.calls import TENANTS, TENANTS_KINDS, call, pod, problem, revision
from tests.support.controller import Controller

CALICO = "{apiVersion: projectcalico.org/v3, kind: GlobalNetworkPolicy, metadata: {name: x}}"


def names(reply):
    return [item["metadata"]["name"] for item in reply["items"]]


def test_an_applied_pod_is_allocated_listed_and_deleted(controller):
    api, before = controller.api, revision(controller)
    assert api.apply(pod("red/new")) == {
        "revision": before + 1,
        "changed": [{"type": "ADDED", "kind": "Pod", "namespace": "red", "name": "new"}],
        "notices": [],
        "pending": [{"node": "node-2", "bridge": "br0"}],
    }
    created = api.get("/v1/pods/red/new")
    assert (created["apiVersion"], created["kind"]) == ("v1", "Pod")
    assert created["status"]["podIP"].startswith("10.")
    assert created in api.get("/v1/pods")["items"]

    again = api.apply(pod("red/new"))
    assert (again["revision"], again["changed"]) == (before + 1, [])

    assert api.delete("/v1/pods/red/new")["changed"][0]["type"] == "DELETED"
    for ask in (api.get, api.delete):
        with pytest.raises(NotFoundError, match="red/new"):
            ask("/v1/pods/red/new")


def test_lists_are_sorted_and_filtered(unchanging):
    assert names(unchanging.api.get("/v1/pods")) == ["db", "vm", "web"]
    assert names(unchanging.api.get("/v1/pods", namespace="red")) == ["vm", "web"]
    assert unchanging.api.get("/v1/pods", namespace="nobody") == {"items": []}


@pytest.mark.parametrize("kind", [KINDS[name] for name in TENANTS_KINDS], ids=TENANTS_KINDS)
def test_what_is_listed_can_be_read_and_applied_back(unchanging, kind):
    api = unchanging.api
    items = api.get(f"/v1/{kind.plural}")["items"]
    path = "/".join(filter(None, map(items[0]["metadata"].get, ("namespace", "name"))))
    assert api.get(f"/v1/{kind.plural}/{path}") == items[0]
    everything = {"apiVersion": "v1", "kind": "List", "items": items}
    assert api.apply(everything, dry_run=True)["changed"] == []


def test_a_name_alone_is_in_the_default_namespace(controller):
    bare = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}}
    controller.api.apply(bare)
    assert controller.api.get("/v1/pods/bare")["metadata"]["namespace"] == "default"
    elsewhere = controller.api.apply(bare, namespace="red", dry_run=True)
    assert elsewhere["changed"][0]["namespace"] == "red"


@pytest.mark.parametrize(
    "media_type", ["application/x-www-form-urlencoded", "application/json", ""]
)
@pytest.mark.parametrize(
    "body",
    [json.dumps(pod("red/x")), "apiVersion: v1\nkind: Pod\nmetadata: {namespace: red, name: x}"],
    ids=["json", "yaml"],
)
def test_the_body_is_json_or_yaml_whatever_it_claims(unchanging, media_type, body):
    headers = {"Content-Type": media_type}
    response = call(unchanging, "POST", "/v1/apply?dry-run=true", body, headers=headers)
    assert [one["name"] for one in json.loads(response.data)["changed"]] == ["x"]
    with pytest.raises(NotFoundError):
        unchanging.api.get("/v1/pods/red/x")


@pytest.mark.parametrize(
    "body", [b"", b"{", b"\xff\xfe\x00", b"just words", b"[" * 100_000], ids=len
)
def test_a_body_that_holds_no_manifests_is_invalid(unchanging, body):
    problem(call(unchanging, "POST", "/v1/apply", body), 422)


def test_several_files_are_one_change_whose_errors_name_the_file(controller, tmp_path):
    good, bad = tmp_path / "good.json", tmp_path / "bad.yaml"
    good.write_text(json.dumps(pod("red/together")))
    policy = (
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p}, spec: %s}"
    )
    bad.write_text(policy % "{ingress: [{form: []}]}")
    before = revision(controller)
    with pytest.raises(InvalidError, match=r'bad\.yaml.*form.*"from"'):
        controller.api.apply([good, bad])
    assert revision(controller) == before

    bad.write_text(policy % "{ingress: [{from: []}]}")
    written = controller.api.apply([good, bad])
    assert written["revision"] == before + 1
    assert {one["name"] for one in written["changed"]} == {"together", "p"}
    assert "not enforced" in " ".join(written["notices"])


def test_deleting_what_is_in_use_is_a_conflict(unchanging):
    with pytest.raises(ConflictError, match=r"node-2.*blue/db"):
        unchanging.api.delete("/v1/nodes/node-2")


def test_an_unsupported_policy_is_refused_unless_skipped(unchanging):
    manifests = f"{CALICO}\n---\n{json.dumps(pod('red/x'))}"
    with pytest.raises(InvalidError, match="GlobalNetworkPolicy"):
        unchanging.api.apply(manifests, dry_run=True)
    written = unchanging.api.apply(manifests, dry_run=True, skip_unsupported=True)
    assert "GlobalNetworkPolicy" in " ".join(written["notices"])


def test_prune_deletes_what_is_left_out(controller):
    controller.api.apply(pod("red/extra"))
    controller.api.apply(TENANTS)
    assert "extra" in names(controller.api.get("/v1/pods"))
    controller.api.apply(TENANTS, prune=True)
    assert names(controller.api.get("/v1/pods")) == ["db", "vm", "web"]


def test_long_lists_are_whole_each_time_that_they_are_asked_for():
    pods = [pod(f"tenant-{number}/web", f"node-{number % 5}") for number in range(1100)]
    with Controller() as controller:
        controller.api.apply({"apiVersion": "v1", "kind": "List", "items": pods})
        for path in ("vnids", "pods", "namespaces", "netnamespaces", "mac-bindings", "export"):
            first = controller.api.get(f"/v1/{path}")
            assert len(first["items"]) >= 1100, path
            assert controller.api.get(f"/v1/{path}") == first, path


def test_a_long_list_is_whole_and_an_acknowledged_write_survives_a_kill():
    template = {"metadata": {"labels": {"app": "a"}}, "spec": {}}
    many = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "a"},
        "spec": {"replicas": 1234, "template": template},
    }
    with Controller() as controller:
        controller.api.apply(many)
        pods = controller.api.get("/v1/pods")
        assert names(pods) == sorted(f"a-{number}" for number in range(1234))
        controller.restart()
        assert controller.api.get("/v1/pods") == pods
