"""Compiles ahead after a restart, in the second or two that Open vSwitch waits to reconnect."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import eventlet

from ryu_apps.control.revision_log import RevisionLog
from ryu_apps.control.signal import give_way
from ryu_apps.home import hand_over
from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.compiler import Compiler
from ryu_apps.state.cluster import Change, Delta

PATIENCE_SECONDS = 20


class _TakenError(Exception):
    """The compiler has passed to its bridge, or has been given up."""


class Precompiler:
    """`path` lists the bridges that were ours. It is only a hint, and may be lost or wrong."""

    def __init__(self, revisions: RevisionLog, path: Path) -> None:
        self._path = path
        self._early: dict[tuple[str, str], Compiler] = {}
        with suppress(OSError):
            expected = set(path.read_text(errors="replace").split())
            self._early = {
                (node, bridge): Compiler(pipeline.root, revisions.cluster, node, {})
                for bridge, pipeline in PIPELINES.items()
                for node in pipeline.nodes(revisions.cluster)
                if f"{node}/{bridge}" in expected
            }
        revisions.listeners.append(self._notice)
        for place in self._early:
            eventlet.spawn_n(self._compile, place)
        eventlet.spawn_after(PATIENCE_SECONDS, self._early.clear)

    def take(self, node: str, bridge: str) -> Compiler | None:
        """A compiler that knows of no ports yet, however far it has come."""
        return self._early.pop((node, bridge), None)

    def expect(self, bridges: Iterable[tuple[str, str]]) -> None:
        """Name those to begin with after the next restart."""
        with suppress(OSError):
            self._path.write_text("".join(f"{node}/{bridge}\n" for node, bridge in bridges))
            hand_over(self._path)

    def _compile(self, place: tuple[str, str]) -> None:
        def pause() -> None:
            give_way()
            if place not in self._early:
                raise _TakenError

        with suppress(_TakenError):
            pause()
            self._early[place].tolerates_errors = True
            self._early[place].settle(pause)

    def _notice(self, _: Sequence[Change], delta: Delta) -> None:
        for compiler in self._early.values():
            compiler.notice(delta)
