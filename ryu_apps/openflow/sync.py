"""The one way that flows reach a switch: as an atomic bundle, which the switch confirms."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, cast

from ryu_apps.errors import SwitchError
from ryu_apps.openflow import messages, replies
from ryu_apps.openflow.channel import Channel, Reply
from ryu_apps.openflow.drift import Drift, drift
from ryu_apps.openflow.flow import Flow, Meter, Owned, cookie, is_foundation
from ryu_apps.openflow.match import Match
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import LiveFlow
from ryu_apps.state.resource import Key

Updates = Mapping[Hashable, Owned[Any] | None]
"""What each slot is to hold from now on; None for nothing."""
_LONGEST_QUOTE = 300
Causes = Sequence[Owned[Any] | None]
"""What each message of a request is for."""


class RefusedItemsError(SwitchError):
    """A node refused a change because of these owners' items, and would take it without them."""

    def __init__(self, reasons: Mapping[Key, str]) -> None:
        super().__init__("; ".join(f"{owner}: {why}" for owner, why in islice(reasons.items(), 3)))
        self.reasons = reasons


class Sync:
    """Keeps one bridge's flows and meters as they should be.

    Without `bundles` a change takes one round trip, and a refusal may leave it half made. That
    suits only a bridge that carries no traffic.
    """

    def __init__(self, channel: Channel, *, bundles: bool = True) -> None:
        self._channel, self._bundles = channel, bundles
        self._meters: set[int] = set()

    def begin(self, options: Iterable[Message] = ()) -> list[LiveFlow]:
        """Set the switch's options, and return the flows that it holds. Comes before all else."""
        self._channel.ask([*messages.CONFIGURE, *options])
        return self.live_flows()

    def live_flows(self) -> list[LiveFlow]:
        self._list_meters()
        return list(replies.flows(self._channel.fetch(messages.LIST_FLOWS)))

    def replace(
        self, desired: Mapping[Hashable, Owned[Any]], live: Iterable[LiveFlow],
        spared_meters: Iterable[int] = (),
    ) -> Drift:  # fmt: skip
        """Make the bridge hold `desired` in place of `live`, leaving alone what is right."""
        found = drift(desired, live)
        updates: dict[Hashable, Owned[Any] | None] = dict.fromkeys(self._meters - {*spared_meters})
        updates |= {slot: owned for slot, owned in desired.items() if isinstance(slot, int)}
        updates |= {owned.item.slot: owned for owned in found.missing}
        updates |= {owned.item.slot: owned for owned, _ in found.changed}
        self.update(updates, found.strays)
        return found

    def update(self, updates: Updates, strays: Sequence[LiveFlow] = ()) -> None:
        """Make all the changes to flows, or raise SwitchError and make none."""
        added: list[Owned[Any]] = []
        meters: list[Owned[Any]] = []
        deleted, unused_meters = [], set()
        for slot, owned in updates.items():
            if owned:
                (meters if isinstance(slot, int) else added).append(owned)
            elif not isinstance(slot, int):
                deleted.append(cast("tuple[int, int, Match]", slot))
            elif slot in self._meters:
                unused_meters.add(slot)
        # Made as they are sent, so that the switch reads meanwhile and few are held at once.
        # Deletions go first, to make room in a table that has a limit.
        bundle = chain(map(_delete_stray, strays), map(_delete, deleted), map(_add, added))
        causes = [*meters, *[None] * (len(strays) + len(deleted)), *added]
        if causes:
            self._commit(meters, bundle, causes)
        if unused_meters:
            self._channel.ask(map(messages.delete_meter, unused_meters))
            self._meters -= unused_meters

    def _commit(
        self, meters: Sequence[Owned[Meter]], bundle: Iterable[Message], causes: Causes
    ) -> None:
        # OVS leaves a malformed message out of the bundle and would commit the rest, so the
        # commit waits until every message has been accepted. The first one opens the bundle.
        try:
            _check(self._stage(meters, bundle), causes)
        except SwitchError:
            self._channel.ask([messages.DISCARD_BUNDLE])
            raise
        if self._bundles and len(causes) > len(meters):
            _check(self._channel.ask([messages.COMMIT_BUNDLE]), causes)

    def _stage(self, meters: Sequence[Owned[Meter]], bundle: Iterable[Message]) -> list[Reply]:
        """Set the meters, which cannot be bundled, and then fill the bundle."""
        known = self._meters
        settings = [messages.set_meter(one.item, exists=one.item.slot in known) for one in meters]
        try:
            answers = self._channel.ask(chain(settings, bundle), in_bundle=self._bundles)
        except RefusedItemsError:  # a flow could not be encoded, and the meters may have gone out
            self._list_meters()
            raise
        refused = {reply.request for reply in answers}
        known.update(meter.item.slot for at, meter in enumerate(meters) if at not in refused)
        return answers

    def _list_meters(self) -> None:
        self._meters = replies.meter_ids(self._channel.fetch(messages.LIST_METERS))


def _delete_stray(flow: LiveFlow) -> Message:
    return messages.delete_flow(flow.table, flow.priority, messages.oxm_match(flow.match))


def _delete(slot: tuple[int, int, Match]) -> Message:
    table, priority, match = slot
    return messages.delete_flow(table, priority, messages.match_wire(match))


def _add(owned: Owned[Flow]) -> Message:
    try:
        message = messages.add_flow(owned.item, cookie(owned))
    except struct.error:
        message = None
    if message is None or len(message.body) > messages.MAX_BODY:
        problem = f"a flow in table {owned.item.table:d} outgrows OpenFlow's 64 KiB"
        raise RefusedItemsError({owned.owner: problem})
    return message


def _check(answers: Iterable[Reply], causes: Causes) -> None:
    """Raise if the switch refused anything, naming the owners at fault where there are any."""
    reasons: dict[Key, str] = {}
    for reply in (reply for reply in answers if reply.is_error):
        error = replies.error(reply.message)
        cause = causes[reply.request] if reply.request < len(causes) else None
        if cause and error.is_about_content:
            if error == replies.TABLE_FULL:
                cause = _largest_claim(cause.item.table, causes)
            reasons.setdefault(cause.owner, f"{error}: {str(cause.item)[:_LONGEST_QUOTE]}")
        elif not reasons:
            raise SwitchError(str(error))
    if reasons:
        raise RefusedItemsError(reasons)


def _largest_claim(table: int, causes: Causes) -> Owned[Flow]:
    """A flow of the owner that adds most to a full table. The flow that overflowed is chance.

    The node's own flows come last, since without them nothing passes.
    """
    flows = (cause for cause in causes if cause and isinstance(cause.item, Flow))
    added = [cause for cause in flows if cause.item.table == table]
    sizes = Counter(cause.owner for cause in added)
    return max(added, key=lambda cause: (not is_foundation(cause.owner), sizes[cause.owner]))
