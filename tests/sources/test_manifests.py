import io
import json
import re
from pathlib import Path
from random import Random

import pytest

from ryu_apps.errors import ConflictError, InvalidError, NotFoundError
from ryu_apps.kinds import kind_named
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.resources.openshift.cluster_network import Mode
from ryu_apps.sources.admission.admit import load
from ryu_apps.sources.manifests.checkout import sources
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.resource import every
from tests.support.writing import State, manifests

ROOT = Path(__file__).parents[2]
CASES = ROOT.parent / "shared/data/network-policy"
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    "",
    "é\n",
    ":",
    "²",
    "x" * 300,
    [],
    [None],
    [[]],
    {},
    {"a": {}},
]

POD = """\
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {app: web}
"""
POLICY = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: db}\n"
AS_JSON = {
    "kind": "Pod",
    "metadata": {"name": "web", "namespace": "shop", "labels": {"app": "web"}},
}


def only(*documents, **options):
    [resource] = manifests(*documents, **options).resources.values()
    return resource


def refusal(*documents):
    with pytest.raises(InvalidError) as caught:
        manifests(*documents)
    return str(caught.value)


@pytest.mark.parametrize(
    "data",
    [
        POD.encode("utf-8-sig"),
        POD.encode("utf-16"),
        POD.replace("\n", "\r\n").encode(),
        f"---\n# nothing\n---\n{POD}...\n---\n{POD}---\n".encode(),
        json.dumps(AS_JSON, indent="\t").encode("utf-8-sig"),
        json.dumps([AS_JSON]).encode(),
        f"{json.dumps(AS_JSON)}\n{json.dumps(AS_JSON, indent=2)}\n".encode(),
        json.dumps({"items": [AS_JSON]}).encode(),
        json.dumps({"kind": "List", "items": [{"kind": "List", "items": [AS_JSON]}]}).encode(),
        json.dumps({"kind": "PodList", "items": [{"metadata": AS_JSON["metadata"]}]}).encode(),
        f"{POD}  creationTimestamp: null\n  annotations:\n  managedFields: [{{}}]\nspec:".encode(),
    ],
)
def test_every_form_of_a_manifest_reads_alike(data):
    assert list(read([Source("in", data)]).resources.values()) == [only(POD)]


@pytest.mark.parametrize(
    "text", ["1", "1.10", "010", "1e3", "0x1F", "1_000", "yes", "No", "true", "True", "2024-01-02"]
)
def test_an_unquoted_label_is_the_text_that_was_written(text):
    assert only(POD.replace("app: web", f"v: {text}")).metadata.labels == {"v": text}
    assert only(POD.replace("app: web", f"{text}: v")).metadata.labels == {text: "v"}


def test_an_unquoted_mac_of_digits_is_a_mac():
    state = State(POD + "  annotations:\n    ryushift.io/mac: 52:54:00:12:34:56")
    assert state.one("Pod", "shop/web").status.mac == "52:54:00:12:34:56"


def test_a_quoted_number_or_a_yes_means_what_its_field_takes():
    pod = only(POD + 'spec: {hostNetwork: yes, containers: [{ports: [{containerPort: "80"}]}]}')
    assert (pod.spec.host_network, pod.ports[0].container_port) == (True, 80)


def test_anchors_and_merge_keys_are_expanded():
    listed = manifests("""
kind: PodList
items:
- metadata: &first {name: a, labels: &labels {app: web, tier: front}}
- metadata: {<<: *first, name: b, labels: {tier: back, <<: [*labels, {app: db}]}}
""")
    assert [(pod.name, pod.metadata.labels) for pod in listed.resources.values()] == [
        ("a", {"app": "web", "tier": "front"}),
        ("b", {"app": "web", "tier": "back"}),
    ]


def laughs(levels):
    lines = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, levels))
    return "\n".join(["a0: &a0 [x]", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POD + POD, 'line 7: the key "apiVersion" is given twice; is a "---" missing?'),
        ('{"kind": "Pod", "metadata": {"name": "a", "name": "b"}}', 'key "name" is given twice'),
        (laughs(12), "aliases expand to more than 1,000,000 values"),
        ("a: &a [*a]", "no anchor &a ends before this alias"),
        ("[\n" * 100_000, "nested more than 100 deep"),
        ("a: !!python/object/apply:os.getcwd []", "is not supported"),
        ("kind: Pod\n\tname: a", "line 2, column 1: not YAML or JSON"),
        ("name: {{ .Values.name }}", "is this a template"),
        ("kind: Pod\nspec:\n\tname: a", "at '\\tname: a'"),
        ("# only a comment", "in.yaml: it is empty"),
        ("just words", "in.yaml: not a manifest"),
        (POLICY + "spec: {}\n---\ningress: []", "line 6: not a manifest"),
        ("metadata: {name: a}", "line 1: kind: missing"),
        ("kind: Pod", "Pod at line 1: metadata.name: missing"),
        ("kind: List\nitems: [3]", "expected a manifest, not 3"),
        ("kind: PodList\nitems: none", "items: expected a list of manifests"),
        ("kind: list\nitems: []", 'unknown kind; did you mean "List"?'),
        ("kind: Deploymnet", 'unknown kind; did you mean "Deployment"?'),
        ("kind: networkpolicy", 'unknown kind; did you mean "NetworkPolicy"?'),
        ("apiVersion: ryushift.io/v1\nkind: Teapot", "kind: unknown kind"),
        ("apiVersion: ryushift.io/v2\nkind: ExternalHost", 'did you mean "ryushift.io/v1"?'),
        ("apiVersion: app/v1\nkind: Deployment", 'did you mean "apps/v1"?'),
        (
            POD.replace("app: web", "app: "),
            "metadata.labels.app: expected text in quotes, not null",
        ),
        ('{"kind": "Pod", "metadata": {"labels": {"v": 1.10}}}', "labels.v: expected text"),
        (POD + "spec: {containers: [{ports: [{containerPort: 080}]}]}", "in plain decimal"),
        (POD + "spec: {hostNetwork: maybe}", "spec.hostNetwork: expected true or false"),
        (POLICY + 'spec: {ingress: [{ports: [{port: "80"}]}]}', "with no quotes"),
        (POLICY + "spec: {ingress: [{ports: [{protocol: tcp}]}]}", 'did you mean "TCP"?'),
        (POLICY + "spec: {ingress: [null]}", "spec.ingress[0]: expected a mapping, not null"),
        (POLICY + "spec: {podSelector: {app: db}}", "the fields here are matchLabels, match"),
        (POLICY + "spec: {}\ningress: []", "default/db: ingress: unknown field"),
        (POLICY.replace("}", ", namspace: a}") + "spec: {}", 'did you mean "namespace"?'),
        (
            "kind: NetNamespace\nnetname: a\nnetID: 12",
            'netID: unknown field; did you mean "netid"?',
        ),
        (POD + "  annotations: {ryushift.io/macs: learn}", 'did you mean "ryushift.io/mac"?'),
        (f"{POD}---\n{POD}spec: {{nodeName: a}}", "given twice, differently; first in in.yaml"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_is_refused_with_its_cause(text, message):
    assert message in refusal(text)


def test_an_error_names_file_resource_and_field():
    assert refusal(POLICY + "spec: {ingress: [{form: []}]}") == (
        "in.yaml: NetworkPolicy default/db: spec.ingress[0].form: "
        'unknown field; did you mean "from"?'
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_wrong_value_anywhere_is_never_a_crash(seed):
    random, refused = Random(seed), 0
    export = json.dumps(State((ROOT / "topologies/shop.yaml").read_text()).export())
    for _ in range(60):
        documents = random.sample(json.loads(export), 8)
        holder, key = random.choice(list(places(documents)))
        holder[key] = random.choice(ODD_VALUES)
        try:
            State(json.dumps(documents))
        except (InvalidError, ConflictError):
            refused += 1
    assert 0 < refused < 60


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_bytes_that_are_not_text_are_refused():
    with pytest.raises(InvalidError, match="in: not UTF-8 text"):
        read([Source("in", POD.encode() + b"# caf\xe9\n")])


@pytest.mark.parametrize(
    ("version", "kind"),
    [
        ("security.istio.io/v1", "AuthorizationPolicy"),
        ("networking.istio.io/v1", "Sidecar"),
        ("policy.linkerd.io/v1beta3", "Server"),
        ("projectcalico.org/v3", "NetworkPolicy"),
        ("crd.projectcalico.org/v1", "GlobalNetworkPolicy"),
        ("cilium.io/v2", "CiliumNetworkPolicy"),
        ("networking.k8s.aws/v1alpha1", "ClusterNetworkPolicy"),
    ],
)
def test_a_foreign_policy_is_an_error_unless_skipped(version, kind):
    foreign = {"apiVersion": version, "kind": kind, "metadata": {"name": "p"}}
    assert "--skip-unsupported" in refusal(POD, foreign)
    skipped = manifests(POD, foreign, skip_unsupported=True)
    assert [key.kind for key in skipped.resources] == ["Pod"]
    assert f"NOT enforced: {kind}" in skipped.notices[0]


def test_other_kinds_get_one_notice():
    others = ["kind: Secret", "kind: Secret", "apiVersion: serving.knative.dev/v1\nkind: Service"]
    assert manifests(POD, *others).notices == [
        "passed over kinds that we do not use: Secret (2), Service.serving.knative.dev (1)"
    ]


def test_a_field_that_is_nearly_one_of_ours_gets_a_notice():
    service = "kind: Service\nmetadata: {name: s}\nspec: {clusterIPs: [], ports: [%s]}"
    assert manifests(service % "{port: 80, targetport: 81, appProtocol: http}").notices == [
        "in.yaml: Service default/s: spec.ports[0].targetport: passed over; "
        'did you mean "targetPort"?'
    ]


def test_a_container_port_with_no_number_is_passed_over():
    found = manifests(POD + "spec: {containers: [{ports: [{name: a}, {containerPort: 80}]}]}")
    [pod] = found.resources.values()
    assert [port.container_port for port in pod.ports] == [80]
    assert "ports[0]: passed over, as it has no containerPort" in found.notices[0]


def test_early_openshift_and_kubernetes_forms_load():
    state = State("""
kind: List
items:
- {apiVersion: v1, kind: ClusterNetwork, metadata: {name: default}, network: 10.1.0.0/16,
   hostsubnetlength: 8, pluginName: redhat/openshift-ovs-multitenant, mtu: 1450}
- {apiVersion: v1, kind: HostSubnet, host: a, hostIP: 192.0.2.1, egressIPs: null}
- {apiVersion: project.openshift.io/v1, kind: Project, metadata: {name: shop}}
- {apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: web}, spec: {template: {}}}
- {apiVersion: extensions/v1beta1, kind: NetworkPolicy, metadata: {name: p}, spec: {}, status: {}}
""")
    assert state.one("ClusterNetwork", "default").mode is Mode.MULTITENANT
    assert state.subnets() == {"a": "10.1.0.0/24"}
    assert state.names("Namespace") == ["default", "shop"]
    assert state.names("Pod") == ["default/web-0"]


def test_kubectls_copy_of_the_manifest_is_not_kept():
    copy = "  annotations: {kubectl.kubernetes.io/last-applied-configuration: secret, a: b}"
    assert only(POD + copy).metadata.annotations == {"a": "b"}


def test_the_callers_namespace_is_for_those_that_name_none():
    found = manifests(POD, POLICY + "spec: {}", "kind: Node\nmetadata: {name: a}", namespace="x")
    assert [key.path for key in found.resources] == ["shop/web", "x/db", "a"]


def test_a_folder_gives_its_manifests_in_order(tmp_path):
    for name in ("b.yml", "a/z.YAML", ".git/c.yaml", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(POD.replace("web", Path(name).stem.lower()))
    (tmp_path / "values.yaml").write_text("replicas: 3")
    found = read(sources([tmp_path]))
    assert [key.name for key in found.resources] == ["z", "b"]
    assert found.notices == [f"passed over 1 file that is no manifest: {tmp_path}/values.yaml"]


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POD.encode())))
    assert sources(["-"]) == [Source("stdin", POD.encode())]


def test_a_missing_file_or_an_empty_folder_is_named(tmp_path):
    with pytest.raises(InvalidError, match=r"absent\.yaml: No such file"):
        sources([tmp_path / "absent.yaml"])
    with pytest.raises(InvalidError, match="no file in this folder"):
        sources([tmp_path])


def test_the_manuals_example_is_what_it_says():
    example = (ROOT / "docs/manifests.md").read_text().split("```")[1].removeprefix("yaml")
    state = State(example)
    assert state.names("Node") == ["node-1", "node-2"]
    assert state.names("Pod") == ["blue/db", "red/web-0", "red/web-1"]


def test_a_kind_is_known_by_any_of_its_names():
    spellings = ("NetworkPolicy", "netpol", "networkpolicies", "networkpolicies.networking.k8s.io")
    assert {kind_named(text).__name__ for text in spellings} == {"NetworkPolicy"}
    with pytest.raises(NotFoundError, match='did you mean "pods"'):
        kind_named("pdos")


@pytest.mark.skipif(not CASES.is_dir(), reason="the outside policy cases are not in ../shared")
@pytest.mark.parametrize("case", sorted(CASES.glob("*/manifests")), ids=lambda p: p.parent.name)
def test_an_outside_case_loads_with_the_workloads_that_it_expects(case):
    cluster, _ = load([case])
    owners = {workload_of(cluster, pod) for pod in cluster.find(every(Pod))}
    expected = re.findall(r"\S+/\S+\[\w+\]", (case.parent / "expected.txt").read_text())
    assert expected
    assert set(expected) <= {f"{owner.path}[{owner.kind}]" for owner in owners}


def listed(kind, *more, padding, after=""):
    """The resources of a list in JSON: a padded pod, and some more items."""
    first = {"kind": "Pod", "metadata": {"name": "a"}, "spec": {"note": "x" * padding}}
    items = ",\n".join([json.dumps(first), *more])
    text = f'{{"apiVersion": "v1", "kind": "{kind}", "items": [{items}]{after}}}'
    return list(read([Source("in", text.encode())]).resources.values())


@pytest.mark.parametrize("padding", [1, 1 << 20])
def test_a_list_of_over_a_mebibyte_is_read_as_a_short_one_is(padding):
    def named(name, more=""):
        return f'{{"metadata": {{"name": "{name}"{more}}}}}'

    harmless = named("c", ', "labels": {"x": "1", "x": "1"}')
    pods = listed("PodList", named("b"), harmless, named("d"), padding=padding)
    assert [pod.name for pod in pods] == ["a", "b", "c", "d"]
    with pytest.raises(InvalidError, match='line 2: the key "name" is given twice'):
        listed("PodList", named("b", ', "name": "c"'), padding=padding)
    with pytest.raises(InvalidError, match='key "items" is given twice'):
        listed("List", padding=padding, after=', "items": []')
    with pytest.raises(InvalidError, match="kind: missing"):
        listed("List", named("b"), padding=padding)
