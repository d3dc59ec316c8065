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
from ryu_apps.pipelines.ovn.tables import DATAPATH, IN_ROUTER, Router

SHARED_METER = Meter(0xFFFF, per_second=1000, burst=2000)
"""For what is sent to the controller on no local port's account."""

_ANY = Datapath("", 0)


def translate(
    site: Site, datapath: Datapath | None, flows: Iterable[LogicalFlow], *,
    conj_id: int = 0, meter: Meter = SHARED_METER, only: Match = (),
) -> Iterator[Flow]:
    """With no datapath, the flows serve every switch, or every router.

    With a `conj_id`, each of them may use that id or the ones that follow it. With `only`, they
    are made for just the packets that also match that, one priority above their general selves.
    """
    for offset, flow in enumerate(flows):
        stage, priority, text = flow.stage, flow.priority + bool(only), str(flow)
        actions = translated(site, site.node, stage, flow.actions, meter)
        kind = IN_ROUTER.equals(isinstance(stage, Router))
        common = [DATAPATH.equals(datapath.key) if datapath else kind, *only]
        choices = []
        for alternatives in clauses(site, datapath or _ANY, flow.match):
            if len(alternatives) == 1:
                common += alternatives[0]
            else:
                choices.append(alternatives)

        if conj_id and len(choices) > 1 and all(choices):
            names = tuple(f"matches of clause {n}" for n in range(1, len(choices) + 1))
            conjunction = Conjunction(
                stage, priority, conj_id + offset, names, actions, flow.says, text
            )
            yield from conjunction.decision()
            for name, alternatives in zip(names, choices, strict=True):
                yield from (
                    conjunction.alternative(name, match(*common, *one)) for one in alternatives
                )
        else:
            for chosen in product(*choices):
                conditions = match(*common, *chain(*chosen))
                yield Flow(stage, priority, conditions, *actions, says=flow.says, logical=text)
