"""The lint's findings about admin policies."""

import pytest

from ryu_apps.analysis.lint.checks import lint
from ryu_apps.sources.admission.admit import admitted
from tests.support.cluster_policies import ALL, admin, as_alpha_2, baseline, rule, within
from tests.support.manifests import pod, policy, selector
from tests.support.writing import manifests

PODS = (
    pod("shop/db", labels={"app": "db"}, ports=[{"name": "sql", "containerPort": 5432}]),
    pod("ops/a"),
)
SHOP, OPS = within("shop"), within("ops")
DENY_SQL = rule("Deny", OPS, ports=[5432])
FROM_OPS = [{"from": [{"namespaceSelector": OPS["namespaces"]}], "ports": [{"port": 5432}]}]


def found(check, *documents):
    given = manifests(*PODS, *documents)
    results, _ = lint(admitted(given)[0], given)
    return [f"{one.resource} {one.field}: {one.message}" for one in results if one.check == check]


@pytest.mark.parametrize(
    ("other", "is_found"),
    [
        (admin("b", 5, ALL, [rule("Allow", ALL)]), True),
        (as_alpha_2(admin("b", 5, SHOP, [rule("Pass", OPS, ports=["sql"])])), True),
        (admin("b", 6, ALL, [rule("Allow", ALL)]), False),
        (admin("b", 5, ALL, [rule("Deny", ALL)]), False),
        (admin("b", 5, OPS, [rule("Allow", ALL)]), False),
        (admin("b", 5, ALL, [rule("Allow", SHOP)]), False),
        (admin("b", 5, ALL, [rule("Allow", ALL, ports=[80])]), False),
        (admin("b", 5, ALL, egress=[rule("Allow", ALL)]), False),
    ],
)
def test_equal_priorities_are_found_where_they_disagree_on_a_connection(other, is_found):
    findings = found("equal-priority", admin("a", 5, SHOP, [DENY_SQL]), other)
    assert len(findings) == is_found
    assert all("spec.priority: AdminNetworkPolicy a has priority 5" in one for one in findings)


@pytest.mark.parametrize(
    ("above", "words"),
    [
        (admin("a", 5, SHOP, [DENY_SQL]), "spec.ingress[0]: AdminNetworkPolicy a, ingress[0]"),
        (admin("a", 5, SHOP, [rule("Allow", OPS)]), "allows connections that this policy denies"),
        (admin("a", 5, SHOP, [rule("Allow", OPS, ports=["sql"])]), None),
        (admin("a", 5, SHOP, [rule("Pass", OPS), DENY_SQL]), None),
        (admin("a", 5, SHOP, [rule("Deny", OPS, ports=[80]), rule("Deny", SHOP)]), None),
        (baseline(SHOP, [DENY_SQL]), None),
    ],
)
def test_a_network_policy_is_found_where_an_admin_rule_decides_otherwise(above, words):
    findings = found("overridden-policy", policy("shop/db", ingress=FROM_OPS), above)
    assert [words in one for one in findings] == [True] * bool(words)


def test_no_finding_rests_on_an_invented_address():
    out = policy("ops/out", egress=[{"to": [{"namespaceSelector": selector()}]}])

    def denying(cidr):
        return admin("a", 5, OPS, egress=[rule("Deny", {"networks": [cidr]})])

    assert found("overridden-policy", out, denying("0.0.0.0/0"))
    assert not found("overridden-policy", out, denying("10.128.0.0/24"))
