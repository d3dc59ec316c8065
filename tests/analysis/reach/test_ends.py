"""The ends that files do not hold: DNS, the API server, nodes, the internet and absent pods."""

import json

import pytest

from tests.analysis.trace.clusters import allow, deployment, service
from tests.support.manifests import network, pod, policy, resource, selector

NAME = "kubernetes.io/metadata.name"
WEB, DB = deployment("shop/web"), deployment("shop/db")
CLOSED = policy("shop/closed")
ROUTERS = {"policy-group.network.openshift.io/ingress": ""}
ROUTE = resource("route.openshift.io/v1", "Route", "shop/db", spec={"to": {"name": "db"}})
BACKEND = {"service": {"name": "db", "port": {"number": 80}}}
INGRESS = resource("networking.k8s.io/v1", "Ingress", "shop/db", spec={"defaultBackend": BACKEND})


def namespaces(**labels):
    return {"namespaceSelector": selector(**labels)}


def admitting(*peers, ports=()):
    rule = {"from": list(peers), "ports": [{"port": one} for one in ports]}
    return policy("shop/db", {"app": "db"}, ingress=[rule])


def egress(*rules):
    return policy("shop/web", {"app": "web"}, policyTypes=["Egress"], egress=list(rules))


def dns(home, port):
    ports = [{"port": port, "protocol": "UDP"}]
    return egress({"to": [namespaces(**{NAME: home})], "ports": ports})


def http_route(parent):
    spec = {"parentRefs": [parent], "rules": [{"backendRefs": [{"name": "db", "port": 80}]}]}
    return resource("gateway.networking.k8s.io/v1", "HTTPRoute", "shop/db", spec=spec)


def test_a_change_that_cuts_off_dns_is_shown(listed):
    assert listed([WEB, dns("kube-system", 53)], against=[egress()]) == [
        "- closes shop/web -> (dns) udp 53"
    ]


@pytest.mark.parametrize(
    ("rule", "options", "port"),
    [
        (dns("kube-system", 53), (), 53),
        (dns("kube-system", "dns"), (), 53),
        (dns("kube-system", 53), ("--platform=openshift",), None),
        (dns("openshift-dns", 5353), (), 5353),
        (dns("openshift-dns", 53), (), None),
    ],
)
def test_dns_is_where_the_platform_has_it(listed, traced, rule, options, port):
    lines = listed([WEB, rule], "--from=shop/web", "--to=(dns)", *options)
    assert lines == [f"shop/web -> (dns) udp {port}" if port else "nothing is allowed"]
    result = traced([WEB, rule], "shop/web", "(dns)", *options)
    assert (result["to"], result["verdict"]) == ("(dns)", "delivered" if port else "dropped")


def test_dns_pods_in_the_input_take_the_place_of_the_end(listed):
    real = pod("kube-system/coredns", labels={"k8s-app": "kube-dns"})
    lines = listed([WEB, real, dns("kube-system", 53)], "--from=shop/web")
    assert "shop/web -> kube-system/coredns udp 53" in lines
    assert not any("(dns)" in line for line in lines)


def test_opening_to_every_namespace_is_one_line(listed):
    before = [WEB, DB, admitting({"podSelector": selector(app="web")})]
    assert listed(before, against=[admitting(namespaces())]) == ["+ opens (any pod) -> shop/db all"]


def test_absent_pods_are_named_by_the_selectors_that_admit_them(listed, traced):
    scraper = namespaces(team="sre") | {"podSelector": selector(**{"example.com/app": "prom"})}
    documents, name = [DB, admitting(scraper, ports=[9100])], "namespace team=sre"
    end = f"(any pod: {name}, example.com/app=prom)"
    assert listed(documents, "--to=shop/db") == [f"{end} -> shop/db tcp 9100"]
    assert traced(documents, end, "shop/db", "-p9100")["verdict"] == "delivered"
    assert traced(documents, f"(any pod: {name})", "shop/db", "-p9100")["verdict"] == "dropped"


def test_a_pod_that_only_adds_up_two_others_has_no_row(listed):
    rules = [{"from": [{"podSelector": selector(**{k: "y"})}], "ports": [{"port": n}]}
             for n, k in enumerate("abcd", 1)]  # fmt: skip
    assert listed([DB, policy("shop/db", {"app": "db"}, ingress=rules)], "--to=shop/db") == [
        f"(any pod: namespace shop, {key}=y) -> shop/db tcp {5 - port}"
        for port, key in enumerate("dcba", 1)
    ]


def test_a_workload_with_one_more_label_has_no_column_if_it_gains_nothing(ryushift, write):
    resolvers = namespaces() | {"podSelector": selector(**{"k8s-app": "kube-dns"})}
    to_db = {"to": [{"podSelector": selector(app="db")}]}
    rules = egress({"to": [resolvers]}, to_db), admitting({"podSelector": selector(app="web")})
    done = ryushift("reach", "-f", write(WEB, DB, *rules), "-ojson", "--by=workload")
    assert [one for one in json.loads(done.stdout)["destinations"] if "any pod:" in one] == [
        "(any pod: k8s-app=kube-dns)"
    ]


def test_too_many_combinations_are_said_and_each_selector_keeps_its_row(ryushift, write):
    peers = [{"podSelector": selector(**{f"k{n}": "y"})} for n in range(30)]
    done = ryushift("reach", "-f", write(DB, admitting(*peers)), "-olist", "--to=shop/db")
    assert "too many ways" in done.stderr
    assert len(done.stdout.splitlines()) == 30


def test_a_named_port_of_an_absent_pod_is_in_doubt(listed):
    def to_port(name):
        return egress({"to": [{"podSelector": selector(app="gone")}], "ports": [{"port": name}]})

    line = "shop/web -> (any pod: namespace shop, app=gone) tcp all? depends on whether the server"
    assert listed([WEB, to_port("http")], against=[to_port("web")]) == [
        f'+ opens {line} names the port "web"',
        f'- closes {line} names the port "http"',
    ]


def test_a_service_without_pods_stands_for_those_that_an_operator_makes(listed, traced):
    documents = [WEB, service("shop/db", "db"), policy("shop/db", ingress=[allow("web", 8080)])]
    assert listed(documents, "--to=shop/db") == ["shop/web -> shop/db tcp 8080"]
    assert traced(documents, "shop/web", "svc/shop/db", "-p80")["verdict"] == "delivered"
    assert traced(documents, "shop/web", "shop/db", "-p81")["verdict"] == "dropped"


def test_the_api_server_is_judged_at_its_endpoints(listed, traced):
    api = resource("v1", "Service", "default/kubernetes", spec={"ports": [{"port": 443}]})
    subsets = [{"addresses": [{"ip": "192.0.2.9"}], "ports": [{"port": 6443}]}]
    endpoints = resource("v1", "Endpoints", "default/kubernetes", subsets=subsets)
    for port, line in (6443, "shop/web -> (api-server) tcp 6443"), (443, "nothing is allowed"):
        rule = egress({"to": [{"ipBlock": {"cidr": "192.0.2.9/32"}}], "ports": [{"port": port}]})
        assert listed([WEB, api, endpoints, rule], "--from=shop/web", "--to=(api-server)") == [line]
    result = traced([WEB, api], "shop/web", "svc/default/kubernetes", "-p443")
    assert (result["to"], result["verdict"]) == ("(api-server)", "delivered")


@pytest.mark.parametrize(
    ("documents", "line"),
    [
        ([], None),
        ([ROUTE], "tcp 8080 via Route shop/db"),
        ([ROUTE, CLOSED], None),
        ([ROUTE, admitting(namespaces(**ROUTERS))], "tcp 8080 via Route shop/db"),
        ([INGRESS], "tcp 8080 via Ingress shop/db"),
        ([INGRESS, admitting({"podSelector": {}})], None),
        (
            [INGRESS, admitting(namespaces(**{NAME: "edge"}))],
            "tcp 8080? via Ingress shop/db; depends on which pods are the ingress controller",
        ),
        (
            [
                INGRESS,
                admitting(namespaces(**{NAME: "edge"})),
                pod("edge/nginx", labels={"app.kubernetes.io/name": "ingress-nginx"}),
            ],
            "tcp 8080 via Ingress shop/db",
        ),
        ([http_route({"name": "edge"})], "tcp 8080 via HTTPRoute shop/db"),
        ([http_route({"name": "db", "kind": "Service"})], None),
    ],
)
def test_the_internet_comes_by_routes(listed, traced, documents, line):
    documents = [DB, service("shop/db", "db"), *documents]
    lines = listed(documents, "--from=(internet)", "--to=shop/db")
    assert lines == [f"(internet) -> shop/db {line}" if line else "nothing is allowed"]
    result = traced(documents, "(internet)", "shop/db", "-p8080")
    if line and "?" in line:
        assert result["depends"] in line
    else:
        assert result["verdict"] == ("delivered" if line else "dropped")


OFFICE = admitting({"ipBlock": {"cidr": "198.51.100.0/24"}})
BALANCER = {"type": "LoadBalancer"}


@pytest.mark.parametrize(
    ("spec", "rules", "line"),
    [
        (BALANCER, [], ""),
        ({"externalIPs": ["192.0.2.7"]}, [], ""),
        (BALANCER | {"loadBalancerSourceRanges": ["192.0.2.0/24"]}, [], "; only from 192.0.2.0/24"),
        (BALANCER | {"externalTrafficPolicy": "Local"}, [OFFICE], "; only from 198.51.100.0/24"),
        (BALANCER, [OFFICE], "; depends on whether the node that receives it is the pod's own"),
    ],
)
def test_the_internet_comes_by_services(listed, spec, rules, line):
    documents = [WEB, DB, service("shop/web", "web"), service("shop/db", "db", **spec), *rules]
    assert [one for one in listed(documents, "--from=outside") if "(internet)" in one] == [
        f"(internet) -> shop/db tcp 8080{'?' * ('depends' in line)} via Service shop/db{line}"
    ]


def test_a_host_port_is_a_way_in_unless_policy_closes_it(listed):
    agent = pod("shop/agent", ports=[{"containerPort": 8126, "hostPort": 18126}])
    assert listed([agent], "--from=(internet)", against=[CLOSED]) == [
        "- closes (internet) -> shop/agent tcp 8126 via Pod shop/agent"
    ]


def test_openshifts_host_network_namespace_admits_the_nodes(listed):
    documents = [DB, admitting(namespaces(**ROUTERS))]
    assert listed(documents, "--from=(nodes)", "--to=shop/db") == ["(nodes) -> shop/db all"]
    assert listed(documents, "--from=(nodes)", "--to=shop/db", "--platform=kubernetes") == [
        "nothing is allowed"
    ]


def test_an_admin_policy_shows_the_platform_and_takes_no_node_for_a_pod(listed):
    spec = {
        "priority": 1,
        "subject": {"namespaces": selector(**{NAME: "shop"})},
        "ingress": [{"action": "Allow", "from": [{"namespaces": selector(**ROUTERS)}]}],
    }
    guard = resource("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", "guard", spec=spec)
    lines = listed([DB, CLOSED, guard])
    assert "shop/db -> (dns) tcp+udp 5353" in lines
    assert [line for line in lines if line.endswith("-> shop/db all")] == [
        "(any pod: namespace policy-group.network.openshift.io/ingress=) -> shop/db all"
    ]


def test_every_tenant_reaches_dns_in_multitenant_mode(listed, traced):
    documents = [network("multitenant"), WEB]
    assert "shop/web -> (dns) tcp+udp 53" in listed(documents)
    assert "shop/web -> (any pod) all" not in listed(documents)
    assert traced(documents, "shop/web", "(dns)")["verdict"] == "delivered"


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.json", ["-ojson"]), ("a.json", ["-ojson", "--by=workload"]), ("a.csv", ["-ocsv"])],
)
def test_a_saved_result_holds_the_new_ends(ryushift, write, tmp_path, name, options):
    host = resource("v1", "Pod", "shop/agent", spec={"hostNetwork": True})
    rest = WEB, DB, host, service("shop/db", "db", **BALANCER), dns("kube-system", 53)
    peers = namespaces(team="sre"), {"ipBlock": {"cidr": "2001:db8::/32"}}
    before = write(*rest, admitting(*peers))
    (saved := tmp_path / name).write_text(ryushift("reach", "-f", before, *options).stdout)
    ryushift("reach", "-f", before, "--expect", saved)
    after = write(*rest, admitting(*peers, namespaces(team="dev")))
    lines = ryushift("reach", "-f", after, "--expect", saved, status=1).stdout.splitlines()
    assert lines[0].startswith("+ opens   (any pod: namespace team=dev) -> ")
    assert all("team=dev" in line and "db" in line for line in lines)


def test_input_with_no_workload_is_an_error(ryushift, write):
    failed = ryushift("reach", "-f", write(CLOSED), status=2)
    assert "no workload, only NetworkPolicy" in failed.stderr


def test_json_carries_every_notice(ryushift, write):
    path = write(WEB, DB, resource("v1", "ConfigMap", "shop/settings"))
    change = write(CLOSED, resource("v1", "Secret", "shop/key"))
    for command in (["reach"], ["reach", "--against", change], ["trace", "shop/web", "shop/db"]):
        notices = json.loads(ryushift(*command, "-f", path, "-ojson").stdout)["notices"]
        printed = ryushift(*command, "-f", path).stderr.splitlines()
        assert [f"notice: {one}" for one in notices] == printed != []


def test_markdown_is_a_table_in_which_text_stays_text(ryushift, write):
    change = write(admitting(namespaces(), ports=[5432]), resource("v1", "A_b", "shop/x"))
    done = ryushift("reach", "-f", write(DB, CLOSED), "--against", change, "-omarkdown")
    lines = done.stdout.splitlines()
    assert lines[:5] == [
        "**1 connection opens, and 0 close.**",
        "",
        "| Change | From | To | Ports |",
        "| --- | --- | --- | --- |",
        "| opens | `(any pod)` | `shop/db` | tcp 5432 |",
    ]
    assert "A&#95;b" in lines[-1]
