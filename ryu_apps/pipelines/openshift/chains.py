"""Chains of rules: user-defined networks and admin policies before NetworkPolicy, baselines after.

Table 27 or 80 sends a subject's connection to table 76, whose one flow for that pod calls table
77 once for each of the pod's chains, in order. The first rule that matches leaves its verdict in a
register, and table 78 acts on that. So a subject costs two flows however many rules govern it, and
rules that have the same place in their chains share the flows of their peers.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct

from ryu_apps.intent.address_sets import Pods
from ryu_apps.intent.chains import CHAIN_LENGTH, Chain, chain_rules, chains_of
from ryu_apps.intent.policy import is_isolated
from ryu_apps.intent.rules import Decision, Rule, Side, Tier
from ryu_apps.openflow.actions import Action, load, resubmit
from ryu_apps.openflow.fields import Term
from ryu_apps.openflow.flow import Flow
from ryu_apps.openflow.match import Match, ip, match
from ryu_apps.pipelines.compiler import Each, Output, Part, Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.openshift import policy as stages
from ryu_apps.pipelines.openshift.address_sets import (
    SHARED, clause_flows, each_local_member, within,
)
from ryu_apps.pipelines.openshift.dns import queries
from ryu_apps.pipelines.openshift.policy import PEERS, PORTS, STAGES
from ryu_apps.pipelines.openshift.tables import (
    CHAIN, EGRESS_PASSED, INGRESS_PASSED, RULE, SERVER_VNID, VERDICT, WALK, Table,
)
from ryu_apps.resources.kubernetes.cluster_policies import CLUSTER_POLICIES, ClusterPolicy
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.state.resource import Key

_VERDICTS = {Decision.ALLOW: 1, Decision.DENY: 2, Decision.PASS: 3}
_VERBS = {Decision.ALLOW: "allowed", Decision.DENY: "denied", Decision.PASS: "passed on"}
_PASSED = {Side.INGRESS: INGRESS_PASSED, Side.EGRESS: EGRESS_PASSED}
_DECIDED_PRIORITY, _DNS_PRIORITY = 1000, 500


class _Walk(IntEnum):
    """Which of a pod's chains are asked: those of one side, before or after NetworkPolicy."""

    ADMIN_INGRESS = 0
    ADMIN_EGRESS = 1
    BASELINE_INGRESS = 2
    BASELINE_EGRESS = 3

    @property
    def side(self) -> Side:
        return Side.EGRESS if self % 2 else Side.INGRESS

    @property
    def is_baseline(self) -> bool:
        return self >= _Walk.BASELINE_INGRESS


class _Call(Struct, frozen=True, cache_hash=True):
    """How a chain is asked. A new pod may need hundreds of these, so each is worked out once."""

    chain: Chain
    walk: _Walk
    actions: tuple[Action, ...]


_ENTRY_PRIORITIES = {
    # A pod's own node may always reach it. `dns` puts NetworkPolicy between the egress walks.
    _Walk.ADMIN_INGRESS: stages.OWN_NODE_PRIORITY - 10,
    _Walk.ADMIN_EGRESS: stages.OWN_NODE_PRIORITY + 20,
    _Walk.BASELINE_INGRESS: stages.UNISOLATED_PRIORITY + 10,
    _Walk.BASELINE_EGRESS: stages.OWN_NODE_PRIORITY + 10,
}


def chain_flows() -> Output:
    yield Each(CLUSTER_POLICIES(), _policy_flows)


def _policy_flows(_: Site, policy: ClusterPolicy) -> Output:
    """A change to its rules leaves its chains equal, and so costs no subject anything."""
    if chains := chains_of(policy):
        subjects, calls = chains[0].subjects, map(_call, chains)
        yield Part(each_local_member, subjects, policy.key, _subject_flows, *calls)


def _call(chain: Chain) -> _Call:
    walk = _Walk(2 * (chain.tier is Tier.BASELINE) + (chain.side is Side.EGRESS))
    return _Call(chain, walk, (load(CHAIN, _number(chain)), resubmit(Table.RULES)))


def _number(chain: Chain) -> int:
    """Shared flows sort their actions as text, so every number has eight digits."""
    return 1 << 31 | chain.rank << 1 | chain.id & 1


def _subject_flows(site: Site, pod: Pod, *calls: _Call) -> Output:
    key = pod.key
    for call in calls:
        if (walk := call.walk) is _Walk.BASELINE_EGRESS and is_isolated(site, pod, Side.EGRESS):
            continue  # its NetworkPolicies have the last word
        yield Part(_rules_flows, call)
        yield Part(_entry_flows, key, walk, owner=key)
        subject = _subject(walk, pod.ip)
        yield Flow(Table.CHAINS, 100, subject, *call.actions, says="ask {owner}", shared=True)


@lru_cache(maxsize=1 << 12)
def _subject(walk: _Walk, address: str) -> Match:
    return match(WALK.equals(walk), within(STAGES[walk.side].subject, address))


def _entry_flows(site: Site, key: Key, walk: _Walk) -> Output:
    pod, stage = site.require(Pod, key.name, key.namespace), STAGES[walk.side]
    yield Part(_walk_flows, walk, owner=SHARED)
    unasked = () if walk.is_baseline else (_PASSED[walk.side].equals(0),)
    server = (resubmit(Table.SERVER_TENANT),) if walk.side is Side.EGRESS else ()
    when = "after" if walk.is_baseline else "before"
    yield Flow(
        stage.table, _ENTRY_PRIORITIES[walk], ip(within(stage.subject, pod.ip), *unasked),
        load(WALK, walk), load(VERDICT, 0), *server,
        resubmit(Table.CHAINS), resubmit(Table.VERDICT),
        says=f"{{owner}} has {walk.side.value} rules that come {when} NetworkPolicy",
    )
    if walk.side is Side.EGRESS:
        yield from stages.describe_first(site, pod)


def _walk_flows(_: Site, walk: _Walk) -> Iterator[Flow]:
    stage = STAGES[walk.side]
    yield Flow(Table.SERVER_TENANT, 0, match(), load(SERVER_VNID, 0))
    yield Flow(Table.RULES, 0, match(), says="no rule of {chain} matches")
    onward: tuple[Action, ...] = load(_PASSED[walk.side], 1), resubmit(stage.table)
    allow = resubmit(Table.ROUTE) if walk.side is Side.EGRESS else stage.allow
    outcomes = {Decision.ALLOW: (allow,), Decision.DENY: ()}
    outcomes[Decision.PASS] = (allow,) if walk.is_baseline else onward
    for action, verdict in _VERDICTS.items():
        yield Flow(Table.RULES, _DECIDED_PRIORITY, match(VERDICT.equals(verdict)))
        yield Flow(
            Table.VERDICT, 100, match(WALK.equals(walk), VERDICT.equals(verdict)),
            *outcomes[action], says=f"{_VERBS[action]} by {{rule}}",
        )
    yield Flow(
        Table.VERDICT, 0, match(WALK.equals(walk)), *outcomes[Decision.PASS],
        says=f"no {'baseline' if walk.is_baseline else 'admin'} rule decides",
    )


def _rules_flows(site: Site, call: _Call) -> Output:
    chain = call.chain
    if isinstance(policy := site.at(chain.source), ClusterPolicy):
        asked = CHAIN.equals(_number(chain))
        rules = [rule for rule in chain_rules(site, policy) if rule.side is chain.side]
        yield from (Part(_rule_flows, rule, asked) for rule in rules)
        for packets, rule in queries(site, rules) if chain.side is Side.EGRESS else ():
            why = f"{{owner}} matches, by {rule.name}" if rule else "no rule of {owner} matches"
            yield Flow(
                Table.RULES, _DNS_PRIORITY, match(*packets, asked),
                *(_leave(rule, rule.action) if rule else ()),
                says=f"the name server stands for (dns): {why}",
            )


def _leave(rule: Rule, action: Decision) -> tuple[Action, ...]:
    """Tenancy's Pass leaves no verdict, since the admin tier follows it in the same walk."""
    if action is Decision.PASS and rule.tier is Tier.TENANCY:
        return ()
    return load(VERDICT, _VERDICTS[action]), load(RULE, rule.id)


def _rule_flows(site: Site, rule: Rule, asked: Term) -> Output:
    conjunction = Conjunction(
        Table.RULES, 2 * (CHAIN_LENGTH - rule.id % CHAIN_LENGTH), rule.id, (PEERS, PORTS),
        _leave(rule, rule.action), f"{{owner}} matches, by {rule.name}",
    )
    yield from conjunction.decision()
    for peers in rule.peers:
        yield from clause_flows(peers, STAGES[rule.side].peer, conjunction, PEERS)
    if not rule.ports:
        yield conjunction.alternative(PORTS, match(asked))
        return
    yield from stages.numbered_port_flows(rule, conjunction, asked)
    # After a Pass, the next tier might deny a later fragment, having no port to go by.
    if rule.action is Decision.PASS:
        yield Flow(
            Table.RULES, conjunction.priority + 1, ip(conj_id=rule.id, nw_frag="later"),
            *_leave(rule, Decision.ALLOW), says="a later fragment is of no use without the first",
        )
    if rule.side is Side.EGRESS:
        yield from stages.servers_of_named_ports(site, rule, conjunction, asked)
    elif isinstance(rule.subjects, Pods) and any(ports.name for ports in rule.ports):
        yield from each_local_member(
            site, rule.subjects, rule.source, stages.named_port_flows,
            rule.ports, conjunction, asked,
        )
