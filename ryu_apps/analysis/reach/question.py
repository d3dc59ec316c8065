"""What `reach` is asked: which protocols and ports, and between whom."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ryu_apps.analysis.reach.report import Connection, connection
from ryu_apps.analysis.trace.protocols import PORTED, checked_protocol
from ryu_apps.errors import InvalidError
from ryu_apps.state.spans import EVERY_PORT, NO_PORT, Span, common, merged, pieces

MAX_PORTS = 100

Verdicts = list[tuple[Span, bool]]


@dataclass(frozen=True)
class Question:
    """Sources and destinations are names that groups answer to. IPv6 is for logical ports alone."""

    protocol: str | None = None
    ports: tuple[int, ...] = ()
    sources: tuple[str, ...] = ()
    destinations: tuple[str, ...] = ()
    ipv6: bool = False
    from_files: bool = False
    """The cluster is a simulation, so what admission invented for it is no fact."""
    platform: str | None = None

    def __post_init__(self) -> None:
        checked_protocol(self.protocol or "tcp", (*PORTED, "icmp"), self.ports)
        if len(self.ports) > MAX_PORTS:
            raise InvalidError(
                f"ask for at most {MAX_PORTS} ports, or for none to get their ranges"
            )

    @cached_property
    def protocols(self) -> tuple[str, ...]:
        if self.protocol:
            return (self.protocol.lower(),)
        return ("tcp",) if self.ports else PORTED

    @cached_property
    def wants_ranges(self) -> bool:
        return not self.ports and self.protocols != ("icmp",)

    def spans(self, edges: Iterable[Span]) -> list[Span]:
        """What to probe, each by its first port, if the verdict can change only at these edges."""
        if self.wants_ranges:
            return pieces(EVERY_PORT, edges)
        return [(port, port) for port in sorted(set(self.ports))] or [NO_PORT]

    def judged(
        self, source: str, to: str, protocol: str, found: list[tuple[Span, str]]
    ) -> list[Connection]:
        """The items for the ports that are open, each with what it depends on."""
        if self.wants_ranges:
            return [
                connection(source, to, protocol, span, allowed=True, ranged=True, depends=depends)
                for span, depends in found
            ]
        items = []
        for span in self.spans(()):
            depends = next((one for (first, last), one in found if first <= span[0] <= last), None)
            items.append(connection(
                source, to, protocol, span, allowed=depends is not None, ranged=False,
                depends=depends or "",
            ))  # fmt: skip
        return items

    def verdicts(self, allowed: list[Span]) -> Verdicts:
        """The answer for each port that is asked about, given all those that are allowed."""
        if self.wants_ranges:
            return [(span, True) for span in allowed]
        return [(span, bool(common([span], allowed))) for span in self.spans(())]

    def connections(
        self, source: str, to: str, protocol: str, verdicts: Verdicts
    ) -> list[Connection]:
        """Of ranges, only those that are allowed."""
        if ranged := self.wants_ranges:
            verdicts = [(span, True) for span in merged(span for span, yes in verdicts if yes)]
        return [
            connection(source, to, protocol, span, allowed=allowed, ranged=ranged)
            for span, allowed in verdicts
        ]
