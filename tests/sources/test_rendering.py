"""Kustomizations and charts, rendered by the real programs."""

import socket
from pathlib import Path

import pytest

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.renderers import output_of
from tests.support.checkouts import deployment, loaded, policies, policy, run, workloads, write
from tests.support.checkouts import here as here
from tests.support.checkouts import renderers as renderers

pytestmark = pytest.mark.usefixtures("here", "renderers")

BASE = {
    "base/kustomization.yaml": {"resources": ["web.yaml"]},
    "base/web.yaml": deployment("web"),
    "base/unlisted.yaml": policy("unlisted"),
}
PROD = {
    "components/closed/kustomization.yaml": {
        "apiVersion": "kustomize.config.k8s.io/v1alpha1",
        "kind": "Component",
        "resources": ["deny.yaml"],
    },
    "components/closed/deny.yaml": policy("deny"),
    "overlays/prod/kustomization.yaml": {
        "namespace": "prod",
        "resources": ["../../base"],
        "components": ["../../components/closed"],
    },
}
CHART = {
    "chart/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
    "chart/values.yaml": {"closed": False},
    "chart/templates/web.yaml": deployment("web"),
    "chart/templates/deny.yaml": """{{- if .Values.closed }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Chart.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {app: shop, app: shop}
spec: {podSelector: {}}
{{- end }}""",
    "chart/templates/tests/probe.yaml": """apiVersion: v1
kind: Pod
metadata: {name: probe, annotations: {helm.sh/hook: test}}""",
}


@pytest.mark.parametrize("path", ["overlays/prod", "overlays/prod/kustomization.yaml", "."])
def test_an_overlay_is_what_kustomize_builds(path):
    write(BASE | PROD | {"ci.yaml": "stages: [test]"})
    found = loaded(path)
    assert (workloads(found), policies(found)) == (["Deployment prod/web"], ["prod/deny"])


def test_a_root_with_several_applications_lists_them():
    dev = {"overlays/dev/kustomization.yaml": {"resources": ["../../base"]}}
    write(BASE | PROD | CHART | dev | {"release/all.yaml": deployment("web")})
    assert run("check", ".", status=2).splitlines()[1:] == [
        "  base  (kustomization, a base of others)",
        "  chart  (Helm chart)",
        "  overlays/dev  (kustomization)",
        "  overlays/prod  (kustomization)",
        "  release  (manifests)",
    ]
    assert policies(loaded(".", exclude=("chart", "dev", "release"))) == ["prod/deny"]


def test_a_chart_takes_values_and_a_namespace():
    write(CHART | {"prod,eu.yaml": {"closed": True}})
    assert policies(loaded("chart")) == []
    found = loaded("chart", values=("prod,eu.yaml",), namespace="eu")
    assert (workloads(found), policies(found)) == (["Deployment eu/web"], ["eu/shop"])


def test_policies_beside_the_only_application_are_read_with_it():
    write(CHART | {"policies/deny.yaml": policy("deny")})
    found = loaded(".")
    assert (workloads(found), policies(found)) == (["Deployment default/web"], ["default/deny"])
    assert found.notices == ["rendered chart, the only chart or overlay in ."]


def test_a_programs_complaint_is_passed_on():
    write(CHART | {"chart/templates/x.yaml": '{{ required "set a host" .Values.host }}'})
    write({"base/kustomization.yaml": {"resources": ["absent.yaml"]}})
    assert "set a host" in run("check", "chart", status=2)
    assert "absent.yaml" in run("check", "base", status=2)


@pytest.mark.parametrize(
    ("folder", "pipe"), [("base", "kustomize build"), ("chart", "helm template")]
)
def test_a_missing_program_is_named_with_what_to_pipe(monkeypatch, here, folder, pipe):
    write(BASE | CHART)
    monkeypatch.setenv("PATH", str(here))
    text = run("check", folder, status=2)
    assert "Install" in text
    assert f"{pipe} {folder} | ryushift" in text


def test_a_repositorys_plugin_is_not_run(here):
    function = {"config.kubernetes.io/function": "exec: {path: ./plugin}"}
    metadata = {"name": "p", "annotations": function}
    write({
        "app/kustomization.yaml": {"generators": ["p.yaml"]},
        "app/p.yaml": {"apiVersion": "example.com/v1", "kind": "P", "metadata": metadata},
        "app/plugin": f"#!/bin/sh\ntouch {here}/ran",
    })  # fmt: skip
    Path("app/plugin").chmod(0o755)
    with pytest.raises(InvalidError, match="plugin"):
        loaded("app")
    assert not Path("ran").exists()


@pytest.fixture
def server():
    """The URL of a server of the test's own, to which nobody may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "text",
    [
        "resources: [URL/web.yaml]",
        "Resources: [URL/org/repo//base?ref=v1]",
        "patches: [{path: URL/patch.yaml}]",
        "configMapGenerator: [{name: a, files: [key=URL/a]}]",
        "transformers: ['{kind: PatchTransformer, path: URL/a}']",
        "helmCharts: [{name: a, repo: URL}]",
    ],
)
def test_nothing_remote_is_fetched(server, text):
    write(BASE | PROD | {"base/kustomization.yaml": text.replace("URL", server)})
    with pytest.raises(InvalidError, match="ryushift fetches nothing; pipe in"):
        loaded("overlays/prod")


def test_a_charts_schema_fetches_nothing(server):
    write(CHART | {"chart/values.schema.json": f'{{"$ref": "{server}/schema.json"}}'})
    assert workloads(loaded("chart")) == ["Deployment default/web"]


@pytest.mark.usefixtures("lab_machine")
def test_a_renderer_has_no_network_and_none_of_the_users_variables(monkeypatch, here):
    monkeypatch.setenv("SECRET", "1")
    assert b"SECRET" not in output_of(["env"], here)
    own = str(Path("/proc/self/ns/net").readlink())
    assert output_of(["readlink", "/proc/self/ns/net"], here).decode().strip() != own
