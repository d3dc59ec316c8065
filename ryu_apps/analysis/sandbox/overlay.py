"""How a live bridge differs from what was compiled for it, laid over its shadow."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ryu_apps.analysis.sandbox.ofproto import Visit
from ryu_apps.errors import SwitchError
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.channel import Channel
from ryu_apps.openflow.flow import Flow, Owned, app_key
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import LiveFlow
from ryu_apps.pipelines.pipeline import Pipeline
from ryu_apps.state.resource import Key

BY_HAND = Key("Manual", "", "edit")
"""The owner of a flow that was added or changed by hand."""

_ONWARD = ("goto_table:", "resubmit", "ct(")
_SENDING = re.compile(r"output:|group:|(IN_PORT|NORMAL|FLOOD|ALL|LOCAL)$")
_REWRITING = ("set_field:", "load:", "move:", "mod_", "push_", "pop_", "dec_")


class ForeignFlow(NamedTuple):
    """A flow that is an app's, or was added or changed by hand."""

    flow: LiveFlow
    owner: Key
    called: str
    """As in "a flow that was added by hand"."""

    @staticmethod
    def of_app(app: str, flow: LiveFlow) -> ForeignFlow:
        return ForeignFlow(flow, app_key(app), f"a flow of {app_key(app)}")

    @staticmethod
    def by_hand(flow: LiveFlow, former_owner: Key | None = None) -> ForeignFlow:
        how = f"of {former_owner} that was changed" if former_owner else "that was added"
        return ForeignFlow(flow, BY_HAND, f"a flow {how} by hand")


class Overlay(NamedTuple):
    flows: Sequence[ForeignFlow] = ()
    missing: Sequence[Owned[Flow]] = ()
    """Ours, which were deleted by hand."""
    definitions: Sequence[Message] = ()
    """The meters and groups that `flows` may use."""

    def apply(self, channel: Channel) -> None:
        """A flow's cookie becomes its position from 1, since apps' cookies need not differ."""
        # One group may lead to another, which must exist first. Those that do exist are refused.
        waiting = list(self.definitions)
        while 0 < len(refused := channel.ask(waiting)) < len(waiting):
            waiting = [waiting[reply.request] for reply in refused]
        for reply in channel.ask(self._flow_mods()):
            problem = replies.error(reply.message)
            raise SwitchError(f"the private Open vSwitch refuses a live flow: {problem}")

    def behind(self, visit: Visit, pipeline: Pipeline) -> Owned[Flow] | None:
        """The foreign flow that matched, if one did, with words for what it does."""
        if not 0 < visit.cookie <= len(self.flows):
            return None
        found = self.flows[visit.cookie - 1]
        says = f"{found.called} {_effect(visit.actions)}"
        stage = pipeline.stage(visit.table)
        return Owned(found.owner, Flow(stage, found.flow.priority, (), says=says))

    def _flow_mods(self) -> Iterator[Message]:
        for owned in self.missing:
            table, priority, match = owned.item.slot
            yield messages.delete_flow(table, priority, messages.match_wire(match))
        for cookie, (flow, *_) in enumerate(self.flows, 1):
            match_wire = messages.oxm_match(flow.match)
            yield messages.add_encoded(
                flow.table, flow.priority, cookie, match_wire, flow.instructions
            )


NO_OVERLAY = Overlay()


def _effect(actions: Sequence[str]) -> str:
    def does(*beginnings: str) -> bool:
        return any(action.startswith(beginnings) for action in actions)

    goes_on = does(*_ONWARD)
    sends = "sends a copy" if goes_on else "sends it"
    deeds = ["meters it, which drops what is over the rate"] * does("meter:")
    deeds += ["rewrites it"] * does(*_REWRITING)
    deeds += [f"{sends} to the controller"] * does("CONTROLLER", "controller(")
    if outputs := [action for action in actions if _SENDING.match(action)]:
        deeds.append(f"{sends} out by {', '.join(outputs)}")
    if goes_on:
        deeds.append("passes it on")
    elif does("write_actions"):
        deeds.append("leaves it to its action set")
    elif not outputs and not does("CONTROLLER", "controller("):
        return "drops it"
    return ", and ".join(deeds)
