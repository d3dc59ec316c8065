"""The one way that flows reach a switch: as an atomic bundle, which the switch confirms."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, cast

from ryu_apps.errors import SwitchError
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.channel import Channel, Reply
from ryu_apps.openflow.drift import Drift, drift
from ryu_apps.openflow.flow import Flow, Meter, Owned, cookie
from ryu_apps.openflow.match import Match
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import LiveFlow

Updates = Mapping[Hashable, Owned[Any] | None]
"""What each slot is to hold from now on; None for nothing."""
Causes = Sequence[Owned[Any] | None]
"""What each message of a request is for."""


class Sync:
    """Keeps one bridge's flows and meters as they should be."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._meters: set[int] = set()

    def begin(self, options: Iterable[Message] = ()) -> list[LiveFlow]:
        """Set the switch's options, and return the flows that it holds. Comes before all else."""
        self._channel.ask([*messages.CONFIGURE, *options])
        return self.live_flows()

    def live_flows(self) -> list[LiveFlow]:
        self._meters = replies.meter_ids(self._channel.fetch(messages.LIST_METERS))
        return list(replies.flows(self._channel.fetch(messages.LIST_FLOWS)))

    def replace(self, desired: Mapping[Hashable, Owned[Any]], live: Iterable[LiveFlow]) -> Drift:
        """Make the bridge hold `desired` and nothing else, leaving alone what is right."""
        found = drift(desired, live)
        updates: dict[Hashable, Owned[Any] | None] = dict.fromkeys(self._meters)
        updates |= {slot: owned for slot, owned in desired.items() if isinstance(slot, int)}
        updates |= {owned.item.slot: owned for owned in found.missing}
        updates |= {owned.item.slot: owned for owned, _ in found.changed}
        self.update(updates, found.strays)
        return found

    def update(self, updates: Updates, strays: Sequence[LiveFlow] = ()) -> None:
        """Make all the changes to flows, or raise SwitchError and make none."""
        flows, causes, meters, unused_meters = [], [], [], set()
        for slot, owned in updates.items():
            if not isinstance(slot, int):
                flows.append(cast("tuple[int, int, Match]", slot))
                causes.append(owned)
            elif owned:
                meters.append(owned)
            elif slot in self._meters:
                unused_meters.add(slot)
        if meters:
            self._set_meters(meters)
        if flows or strays:
            # Made as they are sent, so that the switch reads meanwhile and few are held at once.
            bundle = chain(map(_deletion, strays), map(_flow_mod, flows, causes))
            self._commit(bundle, [None] * len(strays) + causes)
        if unused_meters:
            self._channel.ask(map(messages.delete_meter, unused_meters))
            self._meters -= unused_meters

    def _set_meters(self, meters: Sequence[Owned[Meter]]) -> None:
        """Meters cannot be bundled, so they go first."""
        known = self._meters
        refusals = self._channel.ask(
            messages.set_meter(meter.item, exists=meter.item.id in known) for meter in meters
        )
        refused = {reply.request for reply in refusals}
        known.update(meter.item.id for at, meter in enumerate(meters) if at not in refused)
        _check(refusals, meters)

    def _commit(self, bundle: Iterable[Message], causes: Causes) -> None:
        # OVS leaves a malformed message out of the bundle and would commit the rest, so the
        # commit waits until every message has been accepted. The first one opens the bundle.
        try:
            _check(self._channel.ask(bundle, in_bundle=True), causes)
        except SwitchError:
            self._channel.ask([messages.DISCARD_BUNDLE])
            raise
        _check(self._channel.ask([messages.COMMIT_BUNDLE]), causes)


def _deletion(flow: LiveFlow) -> Message:
    return messages.delete_flow(flow.table, flow.priority, messages.oxm_match(flow.match))


def _flow_mod(slot: tuple[int, int, Match], owned: Owned[Flow] | None) -> Message:
    table, priority, match = slot
    if owned is None:
        return messages.delete_flow(table, priority, messages.match_wire(match))
    try:
        message = messages.add_flow(owned.item, cookie(owned))
    except struct.error:
        message = None
    if message is None or len(message.body) > messages.MAX_BODY:
        raise SwitchError(f"{owned.owner}: a flow in table {table:d} outgrows OpenFlow's 64 KiB")
    return message


def _check(answers: Iterable[Reply], causes: Causes) -> None:
    for reply in answers:
        if reply.is_error:
            problem = replies.error_text(reply.message)
            if cause := causes[reply.request]:
                problem = f"{cause.owner}: {problem}: {cause.item}"
            raise SwitchError(problem)
