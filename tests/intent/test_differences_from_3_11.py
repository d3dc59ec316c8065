import pytest

from ryu_apps.intent.differences_from_3_11 import review
from tests.support.writing import State, network, of, workload

WEB = {"matchLabels": {"app": "web"}}
NAMED_PORT = {"ingress": [{"ports": [{"port": "http"}]}]}


def policy(spec):
    return of("NetworkPolicy", "shop/db", spec=spec)


def peer(**fields):
    return {"ingress": [{"from": [fields]}]}


def port(**fields):
    return {"ingress": [{"ports": [fields]}]}


@pytest.mark.parametrize(
    ("spec", "field", "difference"),
    [
        (peer(ipBlock={"cidr": "10.0.0.0/8"}), "ingress[0].from[0]", "ipBlock match nobody"),
        (peer(podSelector={}, namespaceSelector=WEB), "ingress[0].from[0]", "match nobody"),
        (peer(namespaceSelector={}), "ingress[0].from[0]", "admits nodes and the outside"),
        (
            peer(namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": "a"}}),
            "ingress[0].from[0]",
            "does not give namespaces the label",
        ),
        (NAMED_PORT, "ingress[0].ports[0]", "has no named ports"),
        (port(protocol="TCP"), "ingress[0].ports[0]", "needs a port's number"),
        (port(protocol="SCTP", port=9), "ingress[0].ports[0]", "has no SCTP"),
        (port(port=80, endPort=90), "ingress[0].ports[0]", "opens only port 80"),
        ({"egress": [{}]}, "egress[0]", "ignores egress rules"),
        ({"policyTypes": ["Ingress", "Egress"]}, "policyTypes", "leaves egress open"),
        ({"podSelector": WEB, **peer(podSelector=WEB)}, "ingress[0]", "1,600 flows"),
    ],
)
def test_each_rule_that_3_11_reads_differently_is_named(spec, field, difference):
    pods = workload("Deployment", "shop/web", {"app": "web"}, replicas=40)
    [line] = review(State(network(), pods, policy(spec)))
    assert line.startswith(f"NetworkPolicy shop/db: spec.{field}: OpenShift 3.11 ")
    assert difference in line


def test_a_policy_that_3_11_reads_alike_is_not_named():
    rule = {"from": [{"podSelector": WEB}, {"namespaceSelector": WEB}], "ports": [{"port": 80}]}
    assert review(State(network(), policy({"ingress": [rule]}))) == []


@pytest.mark.parametrize(
    "sign",
    [
        of("HostSubnet", "a"),
        of("NetNamespace", "shop"),
        of("Namespace", "shop", None, {"openshift.io/sa.scc.mcs": "s0"}),
    ],
)
def test_only_openshift_input_is_reviewed(sign):
    plain = [workload("Deployment", "shop/web"), policy(NAMED_PORT)]
    assert review(State(*plain)) == []
    assert len(review(State(*plain, sign))) == 1


def test_a_long_firewall_is_named():
    rules = [{"type": "Deny", "to": {"cidrSelector": f"192.0.2.{n}/32"}} for n in range(51)]
    [line] = review(State(of("EgressNetworkPolicy", "shop/out", spec={"egress": rules})))
    assert "more than 50 rules" in line
