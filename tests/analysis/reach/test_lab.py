"""Real packets fare as `reach` says of `(dns)`, of a pod's own node, and of OpenShift's routers."""

import pytest

from tests.analysis.trace.clusters import service
from tests.support.manifests import namespace, pod, policy, resource, selector, text
from tests.support.verdicts import holds
from tests.support.waiting import eventually

NAME = "kubernetes.io/metadata.name"
ROUTERS = {"policy-group.network.openshift.io/ingress": ""}
BASE = (
    pod("shop/web", "node-1", {"app": "web"}, [80]),
    pod("shop/free", "node-1", ports=[80]),
    pod("ops/far", "node-2", ports=[80]),
    service("shop/web", "web"),
)


@pytest.fixture(scope="module")
def lab(start_lab):
    return start_lab(text(*BASE))


def egress(*rules):
    return policy("shop/web", {"app": "web"}, policyTypes=["Egress"], egress=list(rules))


def to_dns(home, port):
    peers = [{"namespaceSelector": selector(**{NAME: home})}]
    return egress({"to": peers, "ports": [{"port": port, "protocol": "UDP"}]})


def admin(*rules):
    spec = {
        "priority": 1,
        "subject": {"pods": {"namespaceSelector": {}, "podSelector": selector(app="web")}},
        "egress": list(rules),
    }
    return resource("policy.networking.k8s.io/v1alpha1", "AdminNetworkPolicy", "guard", spec=spec)


DENY_ALL = {"action": "Deny", "to": [{"networks": ["0.0.0.0/0"]}]}
ALLOW_DNS = {"action": "Allow", "to": [{"namespaces": selector(**{NAME: "kube-system"})}]}


def resolves(lab, asker):
    lookup = (
        "env",
        "RES_OPTIONS=timeout:1 attempts:1",
        "getent",
        "hosts",
        "web.shop.svc.cluster.local.",
    )
    return lab.run(asker, *lookup).returncode == 0


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (egress(), False),
        (to_dns("kube-system", 53), True),
        (to_dns("openshift-dns", 53), False),
        (to_dns("openshift-dns", 5353), True),
        (admin(DENY_ALL), False),
        (admin(ALLOW_DNS, DENY_ALL), True),
    ],
)
def test_the_labs_dns_is_judged_as_the_end_is(lab, listed, rule, expected):
    lab.apply(text(*BASE, rule), prune=True)
    lines = listed([*BASE, rule], "--from=shop/web", "--to=(dns)", "--protocol=udp")
    assert (lines != ["nothing is allowed"]) == expected
    eventually(lambda: resolves(lab, "shop/free"))
    eventually(lambda: resolves(lab, "shop/web") == expected)


def test_a_pods_own_node_is_exempt_for_ingress_only(lab):
    closed = policy("shop/web", {"app": "web"}, policyTypes=["Ingress", "Egress"])
    lab.apply(text(*BASE, closed), prune=True)
    gateway = "10.128.0.1"
    holds(
        lab,
        [("node-1", "shop/web", 80), ("shop/free", "node-1", None), ("shop/free", gateway, None)],
        [("node-2", "shop/web", 80), ("shop/web", "node-1", None), ("shop/web", gateway, None)],
    )


def test_selecting_openshifts_host_network_admits_the_nodes_and_nobody_else(lab, traced):
    peers = [{"namespaceSelector": selector(**ROUTERS)}]
    routers_only = policy("shop/web", {"app": "web"}, ingress=[{"from": peers}])
    lab.apply(text(*BASE, routers_only), prune=True)
    holds(lab, [("node-2", "shop/free", 80)], [("node-2", "shop/web", 80)])
    lab.apply(text(namespace("openshift-host-network", **ROUTERS)))
    holds(lab, [("node-2", "shop/web", 80)], [("ops/far", "shop/web", 80)])
    assert traced([*BASE, routers_only], "(nodes)", "shop/web", "-p80")["verdict"] == "delivered"
