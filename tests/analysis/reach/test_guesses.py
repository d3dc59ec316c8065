"""No verdict rests on an address, a placement or a DNS answer that the input does not give."""

import json

import pytest

from tests.analysis.trace.clusters import deployment
from tests.support.manifests import network, pod, policy, resource

WEB, DB = deployment("shop/web", 3), deployment("shop/db")
PAIR = "--from=shop/web", "--to=shop/db"
OPEN, SHUT = ["shop/web -> shop/db all"], ["nothing is allowed"]


def admitting(cidr, *holes, app="db"):
    block = {"cidr": cidr, "except": list(holes)}
    return policy(f"shop/{app}", {"app": app}, ingress=[{"from": [{"ipBlock": block}]}])


def unsure(condition):
    return [f"shop/web -> shop/db all? depends on whether the client's address is {condition}"]


def host_pod(**spec):
    return resource("v1", "Pod", "mon/agent", spec={"hostNetwork": True, **spec})


@pytest.mark.parametrize(
    ("rule", "options", "lines"),
    [
        (admitting("10.128.0.0/16"), (), unsure("in 10.128.0.0/16")),
        (admitting("0.0.0.0/0", "10.244.0.0/16"), (), unsure("outside 10.244.0.0/16")),
        (admitting("0.0.0.0/0"), (), OPEN),
        (admitting("203.0.113.0/24"), (), SHUT),
        (admitting("10.244.0.0/16"), ("--pod-cidr=10.244.0.0/16",), OPEN),
        (admitting("10.128.0.0/16"), ("--pod-cidr=10.244.0.0/16",), SHUT),
        (admitting("172.30.0.0/15"), ("--pod-cidr=172.30.0.0/16",), OPEN),
        (admitting("10.244.0.0/17"), ("--pod-cidr=10.244.0.0/16",), unsure("in 10.244.0.0/17")),
    ],
)
def test_an_ip_block_is_in_doubt_until_the_pods_range_settles_it(
    listed, traced, rule, options, lines
):
    assert listed([WEB, DB, rule], *PAIR, *options)[:1] == lines
    result = traced([WEB, DB, rule], "shop/web", "shop/db", "-p80", *options)
    if lines in (OPEN, SHUT):
        assert (result["verdict"] == "delivered", "depends" in result) == (lines == OPEN, False)
    else:
        assert lines[0].endswith(result["depends"])


def test_a_cluster_network_settles_it_too(listed):
    assert listed([WEB, DB, admitting("10.0.0.0/8"), network("networkpolicy")], *PAIR)[:1] == OPEN


def test_an_item_in_doubt_is_allowed_and_the_matrix_marks_it(ryushift, write):
    path = write(WEB, DB, admitting("10.128.0.0/16"))
    items = json.loads(ryushift("reach", "-f", path, *PAIR, "-p80", "-ojson").stdout)["items"]
    assert [(one["allowed"], "depends" in one) for one in items] == [(True, True)] * 3
    done = ryushift("reach", "-f", path, *PAIR)
    assert done.stdout.splitlines()[1].split() == ["shop/web", "?"]
    assert "give --pod-cidr" in done.stderr


def test_moving_a_block_within_the_doubt_is_a_change(listed):
    lines = listed([WEB, DB, admitting("10.1.0.0/16")], *PAIR, against=[admitting("10.2.0.0/16")])
    assert lines == [
        f"+ opens {unsure('in 10.2.0.0/16')[0]}",
        f"- closes {unsure('in 10.1.0.0/16')[0]}",
    ]


@pytest.mark.parametrize(
    ("cidr", "web", "db"),
    [
        ("192.168.0.0/16", "192.168.1.5", "192.168.2.5"),
        ("10.244.0.0/16", "10.244.0.5", "10.244.1.5"),
        ("172.30.0.0/16", "172.30.7.5", "172.30.7.69"),
    ],
)
def test_an_export_keeps_its_addresses(listed, traced, cidr, web, db):
    documents = [
        pod("shop/web", "w1", {"app": "web"}, ip=web),
        pod("shop/db", "w2", {"app": "db"}, ip=db),
        admitting("0.0.0.0/0", cidr),
        admitting(f"{db}/32", app="web"),
    ]
    assert listed(documents, *PAIR) == SHUT
    assert listed(documents, "--from=shop/db", "--to=shop/web") == ["shop/db -> shop/web all"]
    assert traced(documents, web, db, "-p80")["verdict"] == "dropped"
    assert traced(documents, db, web, "-p80")["to"] == "shop/web"
    assert traced(documents, db, web, "-p80")["verdict"] == "delivered"


def test_pods_that_share_a_subnet_with_their_nodes_are_judged_by_their_real_addresses(listed):
    def exported(app, node, address):
        status = {"podIP": address, "hostIP": f"10.0.0.{node}"}
        return pod(f"shop/{app}", f"w{node}", {"app": app}) | {"status": status}

    pods = exported("web", 1, "10.0.0.7"), exported("db", 2, "10.0.0.8")
    assert listed([*pods, admitting("10.0.0.7/32")], *PAIR) == OPEN
    assert listed([*pods, admitting("10.128.0.0/14")], *PAIR) == SHUT


@pytest.mark.parametrize(
    ("spec", "line"),
    [
        ({"nodeName": "w1"}, "mon/agent -> shop/db all"),
        ({"nodeName": "w2"}, "nothing is allowed"),
        ({}, "mon/agent -> shop/db all? depends on whether the two are on one node"),
    ],
)
def test_a_host_network_pod_passes_policy_only_on_its_own_node(listed, spec, line):
    documents = [host_pod(**spec), pod("shop/db", "w1"), policy("shop/closed")]
    assert listed(documents, "--from=mon/agent", "--to=shop/db") == [line]


def test_pod_by_pod_a_known_placement_is_no_doubt(ryushift, write):
    replicas = [pod(f"shop/db-{n}", f"w{n}") for n in (1, 2)]
    for one in replicas:
        one["metadata"]["ownerReferences"] = [{"kind": "StatefulSet", "name": "db"}]
    path = write(host_pod(nodeName="w1"), *replicas, policy("shop/closed"))
    done = ryushift("reach", "-f", path, "--from=mon/agent", "--to=shop/db", "-p80", "-ocsv")
    assert done.stdout.splitlines()[1:] == [
        "mon/agent,shop/db-1,tcp,80,,true,,,",
        "mon/agent,shop/db-2,tcp,80,,false,,,",
    ]


def test_egress_to_a_pods_own_node_is_judged(listed):
    documents = [host_pod(nodeName="w1"), pod("shop/web", "w1")]
    closed = policy("shop/closed", policyTypes=["Egress"])
    assert listed(documents, "--from=shop/web", "--to=mon/agent", against=[closed]) == [
        "- closes shop/web -> mon/agent all"
    ]


@pytest.mark.parametrize(
    ("first", "last", "condition"), [("Allow", "Deny", "at"), ("Deny", "Allow", "not at")]
)
def test_a_name_that_nothing_has_resolved_is_in_doubt(listed, traced, first, last, condition):
    egress = [
        {"type": first, "to": {"dnsName": "api.example"}},
        {"type": last, "to": {"cidrSelector": "0.0.0.0/0"}},
    ]
    firewall = resource(
        "network.openshift.io/v1", "EgressNetworkPolicy", "shop/default", spec={"egress": egress}
    )
    assert listed([WEB, firewall], "--from=shop/web", "--to=(outside)") == [
        f"shop/web -> (outside) all? depends on whether the server is {condition} api.example"
    ]
    assert traced([WEB, firewall], "shop/web", "203.0.113.9", "-p443")["depends"] == (
        f"whether the server is {condition} api.example"
    )


def test_an_ipv6_block_is_an_outside_range(listed):
    assert listed([DB, admitting("::/0")], "--to=shop/db") == ["::/0 -> shop/db all"]
    before, after = admitting("2001:db8::/32"), admitting("2001:db8::/32", "2001:db8::/33")
    assert listed([DB, before], against=[after]) == ["- closes 2001:db8::/33 -> shop/db all"]
