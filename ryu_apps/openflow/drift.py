"""How the flows that a switch holds differ from those that it should."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ryu_apps.openflow.flow import Flow, Owned, cookie
from ryu_apps.openflow.messages import instructions_wire
from ryu_apps.openflow.replies import LiveFlow, oxm_entries


@dataclass(frozen=True)
class Drift:
    missing: Sequence[Owned[Flow]] = ()
    changed: Sequence[tuple[Owned[Flow], LiveFlow]] = ()
    strays: Sequence[LiveFlow] = ()

    def __len__(self) -> int:
        return len(self.missing) + len(self.changed) + len(self.strays)

    def __str__(self) -> str:
        counts = {"missing": self.missing, "changed": self.changed, "not ours": self.strays}
        return "flows " + ", ".join(
            f"{what}: {len(which)}" for what, which in counts.items() if which
        )


NO_DRIFT = Drift()


def identity(flow: Flow) -> Hashable:
    table, priority, match = flow.slot
    return table, priority, *sorted([term.wire for term in match])


def live_identity(flow: LiveFlow) -> Hashable:
    return flow.table, flow.priority, *sorted(oxm_entries(flow.match))


def drift(desired: Mapping[Hashable, Owned[Any]], live: Iterable[LiveFlow]) -> Drift:
    """By their bytes. A flow that OVS spells otherwise than we do is merely sent again."""
    unclaimed = {live_identity(flow): flow for flow in live}
    missing, changed = [], []
    for owned in desired.values():
        if not isinstance(flow := owned.item, Flow):
            continue
        if not unclaimed or not (held := unclaimed.pop(identity(flow), None)):
            missing.append(owned)
        elif (held.cookie, held.instructions) != (cookie(owned), instructions_wire(flow.actions)):
            changed.append((owned, held))
    return Drift(missing, changed, list(unclaimed.values()))
