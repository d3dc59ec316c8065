"""Folders that need no program to render them."""

import os
from pathlib import Path

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.resource import every
from tests.support.checkouts import app, deployment, loaded, policies, policy, run, workloads, write
from tests.support.checkouts import here as here
from tests.support.writing import State, manifests, of, owned, pod, workload

pytestmark = pytest.mark.usefixtures("here")

APP = {"app/web.yaml": deployment("shop/web"), "app/deny.yaml": policy("shop/deny")}
TEMPLATE = {"metadata": {"labels": {"app": "x"}}, "spec": {"containers": [{"name": "c"}]}}
NO_MANIFESTS = {
    "ci.yaml": "stages: [test]",
    "package.json": '{"name": "shop", "metadata": {}}',
    "tsconfig.json": '{\n  // a comment\n  "strict": true,\n}\n}',
    "stack.yaml": "Resources: {Bucket: !Ref Name}",
    "values.yaml": "kind: DaemonSet\nreplicas: 3",
    "dashboards.yaml": "apiVersion: 1\nproviders: []",
    "patch.yaml": "- {op: remove, path: /spec}",
    "menu.json": '{"items": [{"id": 1}]}',
    "disk.json": '{"kind": "compute#disk", "metadata": {}}',
    "settings.yaml": "kind: ConfigMap\ndata: {{ settings }}",
    "empty.json": "[]",
    "latin.yaml": b"name: caf\xe9",
}


def foreign(version, kind, **spec):
    metadata = {"name": "x", "namespace": "shop"}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def stamped(document, uid, version, **more):
    document["metadata"] |= {"uid": uid, "resourceVersion": str(version), **more}
    return document


def running(path, ip, phase="Running"):
    return pod(path, "w1") | {"status": {"phase": phase, "podIP": ip}}


def test_files_that_are_no_manifests_are_passed_over_and_counted():
    write(APP | NO_MANIFESTS | {"export.yaml": ""})
    found = loaded(".")
    assert (workloads(found), policies(found)) == (["Deployment shop/web"], ["shop/deny"])
    empty, notice = found.notices
    assert empty == "passed over empty files: export.yaml"
    assert notice.startswith(f"passed over {len(NO_MANIFESTS)} files that are no manifests: ")


@pytest.mark.parametrize(
    "text",
    [
        "kind: NetworkPolicy\nspec:\n\tpodSelector: {}",
        "kind: NetworkPolicy\nspec:\n\tpodSelector: {}".encode("utf-16"),
        "kind: ConfigMap\ndata: {{ x }}\n---\nkind: 'NetworkPolicy'",
        '{"kind": "NetworkPolicyList", "items": [',
        "apiVersion: security.istio.io/v1\nkind: AuthorizationPolicy\nspec: [",
        "kind: Deployment\nmetadata: {name: {{ name }}}",
        "apiVersion: networking.k8s.io/v1\nKind: NetworkPolicy\nmetadata: {name: a}",
        "kind: NetworkPolicy",
        "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy.",
        "apiVersion: template.openshift.io/v2\nkind: Template\nobjects: []",
    ],
)
def test_a_broken_file_that_names_a_kind_that_counts_is_an_error(text):
    write(APP | {"app/broken.yaml": text})
    assert "error: app/broken.yaml: " in run("check", "app", status=2)
    assert "Valid" in run("check", "app", "--exclude", "broken.yaml")


def test_a_broken_file_that_the_user_names_is_an_error():
    write(APP | NO_MANIFESTS)
    assert "stack.yaml: line 1" in run("check", "app", "stack.yaml", status=2)


@pytest.mark.parametrize(
    "glob", ["old", "old/", "app/old", "./app/old", "old/*", "**/old/**", "*-v1.yaml", "old/*.yaml"]
)
def test_exclude_leaves_out_files_and_folders(glob):
    write(APP | {"app/old/db-v1.yaml": deployment("shop/db")})
    assert len(workloads(loaded("app"))) == 2
    assert workloads(loaded("app", exclude=(glob,))) == ["Deployment shop/web"]


def test_a_linked_folder_is_read_once_and_a_pipe_never():
    write({"app/web.yaml": deployment("shop/web"), "shared/deny.yaml": policy("shop/deny")})
    Path("app/policies").symlink_to("../shared")
    Path("app/loop").symlink_to(".")
    os.mkfifo("app/pipe.yaml")
    assert policies(loaded("app")) == ["shop/deny"]


def test_environments_side_by_side_are_listed():
    write({f"envs/{n}/k8s/web.yaml": deployment("web", replicas=len(n)) for n in ("dev", "prod")})
    text = run("check", "envs", status=2)
    assert "envs holds several applications" in text
    assert text.endswith("  envs/dev  (manifests)\n  envs/prod  (manifests)\n")


@pytest.mark.parametrize(
    "document",
    [
        foreign("argoproj.io/v1alpha1", "Rollout", template={"metadata": TEMPLATE["metadata"]}),
        foreign("argoproj.io/v1alpha1", "Rollout", template=TEMPLATE, replicas=0),
        foreign("kubevirt.io/v1", "VirtualMachine", template=TEMPLATE | {"spec": {"domain": {}}}),
        foreign("serving.knative.dev/v1", "Service", template=TEMPLATE),
        foreign("apps.kruise.io/v1beta1", "StatefulSet", template=TEMPLATE),
        foreign("keda.sh/v1alpha1", "ScaledJob", jobTargetRef={"template": TEMPLATE}),
        foreign(
            "ray.io/v1",
            "RayCluster",
            head={"template": TEMPLATE},
            workers=[{"template": TEMPLATE, "replicas": 2}],
        ),
        workload("Deployment", "shop/x", {"app": "x"}, replicas=0),
        workload("Job", "shop/x", {"app": "x"}, parallelism=0),
    ],
    ids=lambda document: document["kind"],
)
def test_any_kind_with_a_pod_template_is_a_workload_even_with_no_replicas(document):
    write({"in.yaml": document})
    found = loaded("in.yaml")
    assert workloads(found) == [f"{document['kind']} shop/x"]
    assert {pod.metadata.labels["app"] for pod in found.cluster.find(every(Pod))} == {"x"}


def test_a_controller_makes_no_pod_for_no_replicas():
    assert State(deployment("shop/web", replicas=0)).names("Pod") == []


def test_what_only_looks_like_a_pod_template_is_no_workload():
    others = (
        foreign("bitnami.com/v1alpha1", "SealedSecret", template={"metadata": {"labels": {}}}),
        foreign("kyverno.io/v1", "ClusterPolicy", rules=[{"validate": {"pattern": TEMPLATE}}]),
        foreign("helm.toolkit.fluxcd.io/v2", "HelmRelease", values={"pod": TEMPLATE}),
        foreign("monitoring.coreos.com/v1", "Prometheus", containers=[{"name": "proxy"}]),
    )
    assert not manifests(*others).resources


def test_a_workload_that_no_node_suits_is_judged_all_the_same():
    gpu = {"nodeSelector": {"gpu": "yes"}}
    given = [workload(kind, f"a/{kind.lower()}", None, gpu) for kind in ("DaemonSet", "Job")]
    write({"in.yaml": (of("Node", "w1"), *given)})
    assert workloads(loaded("in.yaml")) == ["DaemonSet a/daemonset", "Job a/job"]


def test_an_export_has_each_workload_once_whether_it_runs_or_not():
    jobs = {"jobTemplate": {"spec": {"template": TEMPLATE}}}
    export = (
        foreign("argoproj.io/v1alpha1", "Rollout", template=TEMPLATE),
        owned(workload("ReplicaSet", "shop/x-old", replicas=0), "Rollout", "x"),
        owned(workload("ReplicaSet", "shop/x-new"), "Rollout", "x"),
        owned(running("shop/x-new-abcde", "10.128.0.5"), "ReplicaSet", "x-new"),
        deployment("shop/idle", replicas=0),
        owned(workload("ReplicaSet", "shop/idle-1", replicas=0), "Deployment", "idle"),
        of("CronJob", "shop/nightly", spec=jobs),
        owned(workload("Job", "shop/nightly-1"), "CronJob", "nightly"),
        owned(running("shop/nightly-1-abcde", "10.128.0.6", "Succeeded"), "Job", "nightly-1"),
    )
    write({"in.yaml": export})
    names = sorted(pod.name for pod in loaded("in.yaml").cluster.find(every(Pod)))
    assert names == ["idle-0", "nightly-0", "x-new-abcde"]


def test_generated_names_differ():
    job = workload("Job", "shop/") | {"metadata": {"generateName": "migrate-"}}
    assert State(job, job).names("Job") == ["default/migrate-xxxx1", "default/migrate-xxxxx"]


def test_an_address_that_two_exported_pods_report_goes_to_the_newer():
    leaving = stamped(running("a/leaving", "10.128.2.5"), "1", 9, deletionTimestamp="now")
    stale = stamped(running("a/stale", "10.128.2.5"), "2", 3)
    state = State(leaving, stale, stamped(running("a/new", "10.128.2.5"), "3", 7))
    assert state.names("Pod") == ["a/new", "a/stale"]
    assert (state.one("Pod", "a/new").real_ip, state.one("Pod", "a/stale").real_ip) == (
        "10.128.2.5",
        "",
    )
    assert "terminating and another pod has their podIP: Pod a/leaving" in state.notices


def test_a_must_gather_loads():
    def listing(kind, *items):
        return {"apiVersion": "v1", "kind": f"{kind}List", "metadata": {}, "items": items or None}

    def cluster_wide(kind):
        return foreign("config.openshift.io/v1", kind) | {"metadata": {"name": "cluster"}}

    sample = of("Pod", "openshift/t") | {"kind": "Template", "objects": [deployment("sample")]}
    files = {
        "namespaces/shop/shop.yaml": of("Namespace", "shop"),
        "namespaces/shop/core/pods.yaml": listing("Pod", stamped(pod("shop/web", "w1"), "1", 5)),
        "namespaces/shop/pods/web/web.yaml": stamped(running("shop/web", "10.128.2.7"), "1", 8),
        "namespaces/shop/pods/web/c/logs/current.log": "listening",
        "namespaces/shop/core/services.yaml": listing("Service"),
        "namespaces/shop/networking.k8s.io/networkpolicies.yaml": listing(
            "NetworkPolicy", policy("shop/deny")
        ),
        "namespaces/openshift/templates.yaml": listing("Template", stamped(sample, "2", 1)),
        "cluster-scoped-resources/config.openshift.io/all.yaml": tuple(
            map(cluster_wide, ("Node", "Ingress", "Image", "Project", "Network", "DNS"))
        ),
        "etcd_info/endpoint_health.json": '[{"endpoint": "a", "health": true}]',
    }
    write({f"must-gather/image-sha256-0/{name}": content for name, content in files.items()})
    found = loaded("must-gather")
    assert (workloads(found), policies(found)) == (["Pod shop/web"], ["shop/deny"])
    assert found.cluster.get(Pod, "web", "shop").real_ip == "10.128.2.7"


@pytest.mark.parametrize(
    ("document", "version"),
    [
        (policy("a"), "v1"),
        (policy("a"), "networking.k8s.io/v1beta1"),
        (policy("a"), "networking.k8s.io/v2"),
        (policy("a"), "networking.k8s.io"),
        (deployment("a"), "v1"),
        (deployment("a"), "apps/v2"),
        (pod("a"), "v2"),
        (pod("a"), "extensions/v1beta1"),
    ],
)
def test_an_api_version_that_no_cluster_has_served_is_an_error(document, version):
    with pytest.raises(InvalidError, match=f'did you mean "{document["apiVersion"]}"'):
        manifests(document | {"apiVersion": version})


def test_a_kind_that_bears_on_traffic_is_never_passed_over_like_a_config_map():
    generating = {"generate": policy("a") | {"data": {}}}
    with pytest.raises(InvalidError, match=r"makes a NetworkPolicy.*--skip-unsupported"):
        manifests(foreign("kyverno.io/v1", "ClusterPolicy", rules=[generating]))
    mesh = (foreign("networking.istio.io/v1", kind) for kind in ("Gateway", "VirtualService"))
    assert manifests(*mesh, foreign("v1", "ConfigMap")).notices == [
        "not judged, though they route or expose traffic: "
        "Gateway.networking.istio.io (1), VirtualService.networking.istio.io (1)",
        "passed over kinds that we do not use: ConfigMap (1)",
    ]


def test_input_with_no_workload_is_an_error_that_names_what_it_has():
    write({"in.yaml": (policy("db", app("db")), foreign("example.com/v1", "Database"))})
    text = run("reach", "-f", "in.yaml", status=2)
    assert "no workload, only NetworkPolicy" in text
    assert "Database (1)" in text
    assert "Valid" in run("check", "in.yaml")
    write({"in.yaml": foreign("v1", "ConfigMap")})
    assert "no workload" in run("check", "in.yaml", "--platform", "openshift", status=2)
