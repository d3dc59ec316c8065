from ryu_apps.intent.network_policies import policy_lookups
from ryu_apps.intent.policy import rules_governing
from ryu_apps.resources.kubernetes.pods import PODS_LABELLED
from ryu_apps.resources.kubernetes.selectors import Selector
from tests.support.writing import State, of

PARTS = ("cart", "pay", "web")
PODS = [of("Pod", f"shop/{part}", {"app": "shop", "part": part}) for part in PARTS]


def test_pods_are_looked_up_by_the_rarest_label():
    selector = Selector(match_labels={"app": "shop", "part": "web"})
    assert selector.pod_lookups("shop", State(*PODS)) == [PODS_LABELLED("shop", "part", "web")]


def test_a_pod_is_not_tried_against_every_policy_that_shares_a_label():
    selectors = ({"podSelector": {"matchLabels": {"app": "shop", "part": p}}} for p in PARTS)
    policies = [of("NetworkPolicy", f"shop/p{n}", spec=spec) for n, spec in enumerate(selectors)]
    state = State(*PODS, *policies)
    web = state.one("Pod", "shop/web")
    assert sum(map(state.count, policy_lookups(web))) == 2
    assert [rule.source.name for rule in rules_governing(state, web)] == ["p2"]
    assert not state.write(*policies)
