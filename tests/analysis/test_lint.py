import json
from itertools import product
from pathlib import Path
from random import Random

import pytest

from ryu_apps.analysis.lint.checks import CHECKS, lint
from ryu_apps.intent.classes import Classifier
from ryu_apps.intent.evaluate import Evaluator
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.sources.admission.admit import admitted
from ryu_apps.state.resource import every
from tests.support.checkouts import app, deployment, policy, run, write
from tests.support.checkouts import here as here
from tests.support.checkouts import renderers as renderers
from tests.support.writing import manifests, of, workload

OPEN_WORKLOADS = ("no-ingress-policy", "no-egress-policy")
WEB, DB = deployment("shop/web", ("http", 8080)), deployment("shop/db", ("pg", 5432))
PROMETHEUS = deployment("monitoring/prometheus")


def named(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


def pods(name):
    return {"podSelector": app(name)}


def block(cidr, *holes):
    return {"ipBlock": {"cidr": cidr, "except": holes}}


def up_to(last):
    return {"port": 1, "endPort": last}


def rule(*peers, ports=(), to=False):
    ports = [port if isinstance(port, dict) else {"port": port} for port in ports]
    return {"to" if to else "from": peers, "ports": ports}


def into(name, *rules, called="in"):
    return policy(f"shop/{called}", app(name) if name else {}, ingress=rules)


def out(*peers, ports=()):
    rules = [rule(*peers, ports=ports, to=True)]
    return policy("shop/out", policyTypes=["Egress"], egress=rules)


def admin(action, subject="shop"):
    rules = [{"action": action, "to": [{"namespaces": {}}]}]
    spec = {"priority": 1, "subject": {"namespaces": named(subject)}, "egress": rules}
    return of("AdminNetworkPolicy", "guard", spec=spec)


def service(name="web", target=8080, **spec):
    ports = [{"port": 80, "targetPort": target}]
    return of("Service", f"shop/{name}", spec={"selector": {"app": name}, "ports": ports, **spec})


def findings(*documents, ignored=OPEN_WORKLOADS):
    read = manifests(*documents)
    return lint(admitted(read)[0], read, ignored)[0]


UDP_53, UDP_5353 = ({"port": port, "protocol": "UDP"} for port in (53, 5353))
DNS = {
    "namespaceSelector": named("kube-system"),
    "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
}
NEIGHBOURS = {"podSelector": {}}
MONITORING = {"namespaceSelector": named("monitoring")}
ROUTERS = {"namespaceSelector": {"matchLabels": {"policy-group.network.openshift.io/ingress": ""}}}
ROUTE = of("Route", "shop/web", spec={"to": {"name": "web"}})
INGRESS = of("Ingress", "shop/web", spec={"defaultBackend": {"service": {"name": "web"}}})
HTTP_ROUTE = of(
    "HTTPRoute",
    "shop/web",
    spec={"parentRefs": [{"name": "g"}], "rules": [{"backendRefs": [{"name": "web", "port": 80}]}]},
)
OPENSHIFT_DNS = {"namespaceSelector": named("openshift-dns")}
AGENT = workload("DaemonSet", "shop/agent", {"app": "agent"}, {"hostNetwork": True})
OFFICE = block("198.51.100.0/24")
NODE = of("Node", "w1", status={"addresses": [{"type": "InternalIP", "address": "10.0.0.4"}]})
OPERATOR = {
    "apiVersion": "example.com/v1",
    "kind": "Cache",
    "metadata": {"name": "c", "namespace": "shop"},
}

# fmt: off
MISTAKES = [
    # The check, its field, some of its words; the input with the mistake, and with the mend.
    ("unmatched-selector", "spec.podSelector", "Did you mean app=web?",
     [into("webb")], [into("web")]),
    ("unmatched-selector", "spec.podSelector", "only hostNetwork pods",
     [AGENT, into("agent")], [AGENT]),
    ("unmatched-selector", "spec.podSelector", "there is no pod in shpo",
     [policy("shpo/deny")], [policy("shpo/deny"), of("Namespace", "shpo")]),
    ("unmatched-selector", "spec.ingress[0].from[0]", "stays in its own namespace",
     [into("db", rule(pods("prometheus")))], [into("db", rule(pods("prometheus") | MONITORING))]),
    ("unmatched-selector", "spec.ingress[0].from[0]", "mean kubernetes.io/metadata.name=monitoring",
     [into("db", rule({"namespaceSelector": {"matchLabels": {"name": "monitoring"}}}))],
     [into("db", rule(MONITORING))]),
    ("unmatched-selector", "spec.ingress[0].from[0]", "no pod in monitoring has app=web",
     [into("db", rule(pods("web") | MONITORING))],
     [into("db", rule(pods("web") | {"namespaceSelector": named("far")})), of("Namespace", "far")]),
    ("unmatched-selector", "spec.selector", "no pod in shop has app=cache",
     [service("cache")], [service("cache"), OPERATOR, into("cache", rule(ports=["redis"]))]),
    ("unmatched-port", "spec.ingress[0].ports[1].port", 'named "http"',
     [into("db", rule(ports=[1, "http"]))], [into("db", rule(ports=[1, "pg"]))]),
    ("unmatched-port", "spec.ingress[0].ports[0].port", "Add protocol: TCP",
     [into("db", rule(ports=[{"port": "pg", "protocol": "UDP"}]))], []),
    ("unmatched-port", "spec.egress[0].ports[1].port", "only pods name ports",
     [out(block("0.0.0.0/0"), ports=[UDP_53, "https"])],
     [out(DNS, ports=[{"port": "dns", "protocol": "UDP"}])]),
    ("unmatched-port", "spec.ports[0].targetPort", 'Did you mean "http"?',
     [service(target="https")], [service(target="http")]),
    ("split-peer", "spec.ingress[0].from[1]", 'remove the "-"',
     [into("db", rule(MONITORING, pods("prometheus")))],
     [into("db", rule(MONITORING, pods("web")))]),
    ("needless-rule", "spec.ingress[0]", "ingress[0] of NetworkPolicy shop/all",
     [into("db", rule(pods("web"), ports=["pg"])), into("", rule(NEIGHBOURS), called="all")],
     [into("db", rule(pods("web"))), into("", rule(NEIGHBOURS, ports=[80]), called="all")]),
    ("needless-rule", "spec.ingress[1]", "ingress[0] of NetworkPolicy shop/in",
     [into("db", rule(OFFICE), rule(OFFICE))],
     [into("db", rule(block("198.51.0.0/16", "198.51.100.0/25")), rule(OFFICE))]),
    ("needless-rule", "spec.ingress[2]", "ingress[0] of NetworkPolicy shop/in, ingress[1]",
     [into("db", rule(ports=[1]), rule(ports=[2]), rule(OFFICE, ports=[up_to(2)]))],
     [into("db", rule(ports=[1]), rule(ports=[2]), rule(OFFICE, ports=[up_to(3)]))]),
    ("no-dns", "spec.egress", "shop/db, shop/web cannot reach",
     [out(pods("db"))], [out(pods("db"), DNS)]),
    ("no-dns", "spec.egress[0]", "UDP and TCP 53",
     [out(DNS, ports=[53])], [out(ports=[UDP_53])]),
    ("no-dns", "spec.egress", "kube-system",
     [out(block("0.0.0.0/0", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"))],
     [out(block("10.0.0.0/8"))]),
    ("no-dns", "spec.egress[0]", "not their Service's 53",
     [out(OPENSHIFT_DNS, ports=[UDP_53])], [out(OPENSHIFT_DNS, ports=[UDP_5353])]),
    ("no-dns", "spec.egress[0]", "shop/db, shop/web cannot reach",
     [admin("Deny"), out(DNS)], [admin("Allow"), out(pods("db"))]),
    ("unmatched-selector", "spec.subject", "Did you mean kubernetes.io/metadata.name=shop?",
     [admin("Pass", "shopp")], [admin("Pass")]),
    ("closed-service", "spec.ports[0]", "not the Service's 80",
     [service(), into("web", rule(ports=[80]))], [service(), into("web", rule(ports=["http"]))]),
    ("closed-service", "spec.ports[0]", "nobody from outside",
     [service(type="LoadBalancer"), into("web", rule(pods("db")))],
     [service(type="LoadBalancer"), into("web", rule(block("0.0.0.0/0")))]),
    ("closed-route", "spec", "policy-group.network.openshift.io/ingress",
     [service(), ROUTE, into("web", rule(MONITORING))],
     [service(), ROUTE, into("web", rule(ROUTERS))]),
    ("closed-route", "spec", "the ingress controller",
     [service(), INGRESS, into("web", rule(pods("db")))],
     [service(), INGRESS, into("web", rule({"namespaceSelector": {}}))]),
    ("masqueraded-allowlist", "spec.ingress[0].from[0]", "externalTrafficPolicy: Local",
     [service(type="NodePort"), into("web", rule(OFFICE))],
     [service(type="NodePort", externalTrafficPolicy="Local"), into("web", rule(OFFICE))]),
    ("masqueraded-allowlist", "spec.ingress[0].from[0]", "loadBalancerSourceRanges",
     [NODE, service(type="LoadBalancer"), into("web", rule(block("10.1.0.0/16")))],
     [NODE, service(type="LoadBalancer"),
      into("web", rule(block("10.0.0.0/16")), rule(OFFICE, ports=[22]))]),
    ("refused-version", "apiVersion", "Write apiVersion: networking.k8s.io/v1",
     [into("db") | {"apiVersion": "extensions/v1beta1"}], [into("db")]),
]
# fmt: on


@pytest.mark.parametrize(("check", "field", "words", "mistaken", "mended"), MISTAKES)
def test_a_mistake_is_found_and_its_mend_is_clean(check, field, words, mistaken, mended):
    [found] = findings(WEB, DB, PROMETHEUS, *mistaken)
    assert (found.check, found.field) == (check, field)
    assert words in f"{found.message} {found.mend}"
    ignored = *OPEN_WORKLOADS, "overridden-policy"  # one mend is an admin rule that overrides
    assert findings(WEB, DB, PROMETHEUS, *mended, ignored=ignored) == []


def test_a_workload_with_no_policy_is_found_for_each_side():
    rollout = DB | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    found = findings(WEB, rollout, AGENT, into("web"), ignored=())
    assert [(one.resource, one.check) for one in found] == [
        ("Deployment shop/web", "no-egress-policy"),
        ("Rollout shop/db", "no-ingress-policy"),
        ("Rollout shop/db", "no-egress-policy"),
    ]


def test_a_gateways_proxy_may_be_any_pod_that_is_admitted():
    closed = findings(WEB, DB, service(), HTTP_ROUTE, into("web"))
    assert [one.check for one in closed] == ["closed-service", "closed-route"]
    assert findings(WEB, DB, service(), HTTP_ROUTE, into("web", rule(pods("db")))) == []


@pytest.mark.usefixtures("here")
def test_the_platform_and_the_pods_range_say_where_dns_is():
    write({"in.yaml": (WEB, out(block("10.0.0.0/8"), ports=[UDP_53]))})
    strict = ("check", "in.yaml", "--strict", "--ignore", "no-ingress-policy")
    run(*strict, "--platform", "kubernetes")
    assert "5353" in run(*strict, "--platform", "openshift", status=1)
    assert "no-dns" in run(*strict, "--pod-cidr", "100.64.0.0/16", status=1)


def test_an_annotation_accepts_a_finding():
    accepted = into("webb")
    accepted["metadata"]["annotations"] = {"lint.ryushift.io/ignore": "no-dns, unmatched-selector"}
    assert findings(WEB, accepted) == []


@pytest.mark.parametrize("seed", range(6))
def test_removing_the_needless_rules_changes_no_verdict(seed):
    random = Random(seed)
    cases = product(("shop", "far"), ({}, {"a": "1"}, {"a": "2"}, {"a": "3"}), ({}, {"b": "1"}))
    ports = {"containers": [{"ports": [{"name": "http", "containerPort": 7}]}]}
    world = [of("Pod", f"{ns}/p{n}", a | b, spec=ports) for n, (ns, a, b) in enumerate(cases)]

    def selector():
        terms = [("In", ["1", "2"]), ("NotIn", ["1"]), ("Exists", []), ("DoesNotExist", [])]
        operator, values = random.choice(terms)
        expression = {"matchExpressions": [{"key": "a", "operator": operator, "values": values}]}
        return random.choice([{}, {"matchLabels": {random.choice("ab"): "1"}}, expression])

    def some_rule():
        homes = [{}, {"namespaceSelector": {}}, {"namespaceSelector": named("shop")}]
        peers = [{"podSelector": selector()} | random.choice(homes) for _ in range(2)]
        ports = random.sample([1, 2, "http", up_to(3), UDP_53], 2)
        return rule(*peers[: random.choice((0, 1, 1, 1, 2))], ports=ports[random.random() < 0.5 :])

    def verdicts(policies):
        cluster, _ = admitted(manifests(*world, *policies))
        classes = Classifier(cluster, ["shop", "far"]).classify(cluster.find(every(Pod)))
        of_pod, judge = {p.name: one for one in classes for p in one.pods}, Evaluator()
        return {
            (a, b, protocol): judge.between(of_pod[a], of_pod[b], protocol)
            for a, b, protocol in product(of_pod, of_pod, ("TCP", "UDP"))
        }

    policies = [policy(f"shop/n{n}", selector(), ingress=[some_rule()]) for n in range(12)]
    needless = {one.resource for one in findings(*world, *policies) if one.check == "needless-rule"}
    before = verdicts(policies)
    for one in policies:
        if f"NetworkPolicy shop/{one['metadata']['name']}" in needless:
            one["spec"]["ingress"] = []
    assert needless
    assert verdicts(policies) == before


POLICY_TEXT = """\
# Only the web pods may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: db
spec:
  podSelector: {}
  ingress:
  - from:
    - podSelector: {matchLabels: {app: web}}
    - podSelector:  # MISTAKE
        matchLabels: {app: absent}
"""
LAYOUTS = {
    "file": {"app/p.yaml": f"apiVersion: v1\nkind: Secret\n---\n{POLICY_TEXT}"},
    "windows": {"app/p.yaml": POLICY_TEXT.replace("\n", "\r\n").encode("utf-8-sig")},
    "json": {
        "app/p.yaml": "\n\n"
        + json.dumps({"items": [policy("db", ingress=[{"from": ["PEER"]}])]}, indent="\t").replace(
            '"PEER"', json.dumps(pods("MISTAKE"))
        )
    },
    "template": {
        "app/p.yaml": "kind: Template\nobjects:\n-\n  " + POLICY_TEXT.replace("\n", "\n  ")
    },
    "overlay": {
        "app/kustomization.yaml": {
            "namePrefix": "a-",
            "namespace": "b",
            "resources": ["web.yaml", "../base"],
        },
        "base/kustomization.yaml": {"resources": ["p.yaml"]},
        "base/p.yaml": POLICY_TEXT,
    },
    "patch": {
        "app/kustomization.yaml": {
            "resources": ["web.yaml", "db.yaml"],
            "patches": [{"path": "p.yaml"}],
        },
        "app/db.yaml": policy("db", ingress=[rule(pods("web"), pods("web"))]),
        "app/p.yaml": POLICY_TEXT,
    },
    "chart": {
        "app/Chart.yaml": {"apiVersion": "v2", "name": "shop", "version": "1.0.0"},
        "app/templates/web.yaml": deployment("web"),
        "app/templates/p.yaml": "{{- /* two\nlines */}}\n{{- if true }}\n"
        + POLICY_TEXT.replace("name: db", "name: {{ .Chart.Name }}")
        + "{{- end }}",
    },
}


@pytest.mark.usefixtures("here", "renderers")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_finding_has_the_file_and_line_that_its_author_wrote(layout):
    write({"app/web.yaml": deployment("web")} | LAYOUTS[layout])
    text = run("check", "app", "-o", "json", "--ignore", "no-egress-policy")
    [found] = json.loads(text)["findings"]
    assert found["file"] in LAYOUTS[layout]
    assert "MISTAKE" in Path(found["file"]).read_text().splitlines()[found["line"] - 1]


@pytest.mark.usefixtures("here")
def test_strict_fails_on_findings_in_every_form():
    write({"my app/web.yaml": deployment("web"), "my app/p.yaml": POLICY_TEXT})
    strict = ("check", "my app", "--strict", "--ignore", "no-egress-policy")
    assert run("check", "my app").endswith(" 2 findings.\n")
    assert run(*strict, status=1).startswith("my app/p.yaml:11: NetworkPolicy default/db: spec.")
    [log] = json.loads(run(*strict, "-o", "sarif", status=1))["runs"]
    [result] = log["results"]
    assert result["ruleId"] in [one["id"] for one in log["tool"]["driver"]["rules"]]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20app/p.yaml"},
        "region": {"startLine": 11},
    }
    assert "finding" not in run(*strict, "--ignore", "unmatched-selector")
    assert 'did you mean "no-dns"?' in run(*strict, "--ignore", "nodns", status=2)


def test_the_manual_lists_every_check():
    manual = (Path(__file__).parents[2] / "docs/lint.md").read_text()
    assert [check.name for check in CHECKS if f"`{check.name}`" not in manual] == []
