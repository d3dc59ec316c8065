"""From logical flows to one node's OpenFlow flows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, product

from ryu_apps.openflow.flow import Flow, Meter
from ryu_apps.openflow.match import Match, match
from ryu_apps.pipelines.compiler import Site
from ryu_apps.pipelines.conjunctions import Conjunction
from ryu_apps.pipelines.ovn.expressions import clauses
from ryu_apps.pipelines.ovn.logical import Datapath, LogicalFlow
from ryu_apps.pipelines.ovn.statements import translated
from ryu_apps.pipelines.ovn.tables import DATAPATH, IN_ROUTER, Router, Switch

SHARED_METER = Meter(0xFFFF, per_second=1000, burst=2000)
"""For what is sent to the controller on no local port's account."""

_ANY = Datapath("", 0)
_KINDS = {Switch: IN_ROUTER.equals(0), Router: IN_ROUTER.equals(1)}


def translate(
    site: Site, datapath: Datapath | None, flows: Iterable[LogicalFlow], *,
    conj_id: int = 0, meter: Meter = SHARED_METER, only: Match = (),
) -> Iterator[Flow]:
    """With no datapath, the flows serve every switch, or every router.

    With a `conj_id`, each of them may use that id or the ones that follow it. With `only`, they
    are made for just the packets that also match that, one priority above their general selves.
    """
    where = datapath or _ANY
    for offset, flow in enumerate(flows):
        stage, priority, text = flow.stage, flow.priority + bool(only), str(flow)
        actions = translated(site, site.node, stage, flow.actions, meter)
        common, choices = clauses(site, where, flow.match)
        common.append(DATAPATH.equals(datapath.key) if datapath else _KINDS[type(stage)])
        common += only

        if not choices:
            yield Flow(stage, priority, match(*common), *actions, says=flow.says, logical=text)
        elif conj_id and len(choices) > 1 and all(choices):
            names = tuple(f"matches of clause {n}" for n in range(1, len(choices) + 1))
            conjunction = Conjunction(
                stage, priority, conj_id + offset, names, actions, flow.says, text
            )
            yield from conjunction.decision()
            for name, alternatives in zip(names, choices, strict=True):
                clause = conjunction.alternative(name, ())
                yield from [clause.matching(match(*common, *one)) for one in alternatives]
        else:
            for chosen in product(*choices):
                conditions = match(*common, *chain(*chosen))
                yield Flow(stage, priority, conditions, *actions, says=flow.says, logical=text)
