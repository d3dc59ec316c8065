"""Learned bindings, which pass from the controller that hears an answer to all the others."""

from __future__ import annotations

from collections.abc import Callable

import eventlet

from ryu_apps.control.ha.leased_state import LeasedState, Note, Topic
from ryu_apps.resources.ovn.mac_bindings import MacBinding
from ryu_apps.state.resource import Key

LINGER_SECONDS = 5.0
"""How long a binding outlasts its owner, for the next to read it back from the switch."""


class SharedBindings:
    """Whoever last learned a binding is its owner, and alone probes and forgets it."""

    def __init__(
        self,
        leased: LeasedState,
        drives: Callable[[str, MacBinding], bool],
        heard: Callable[[MacBinding], None],
        remember: Callable[[Key, MacBinding | None], None],
    ) -> None:
        """`drives` says whether a controller drives the switch that a binding lies behind."""
        self._me, self._drives, self._heard, self._remember = leased.me, drives, heard, remember
        self._topic = Topic(leased, "bindings", MacBinding, lasting=False)
        self._ours: dict[str, MacBinding] = {}
        self._in_force: dict[str, tuple[str, MacBinding]] = {}
        self._topic.listeners.append(self._notice)

    def keep(self, key: Key, binding: MacBinding | None) -> None:
        self._topic.show(key.path, binding)
        if binding:
            self._ours[key.path] = binding
            self._enforce(self._me, binding)
        elif self._ours.pop(key.path, None):
            self._withdrawn(key.path, self._me)

    def _notice(self, subject: str, author: str, note: Note[MacBinding] | None) -> None:
        if author == self._me:
            return
        if not note:
            self._withdrawn(subject, author)
        elif self._is_latest(subject, note):
            self._ours.pop(subject, None)
            self._topic.show(subject, None)
            self._heard(note.value)
            self._enforce(author, note.value)

    def _is_latest(self, subject: str, note: Note[MacBinding]) -> bool:
        notes = self._topic.about(subject)
        on_its_way = subject in self._ours and (
            self._me not in notes or notes[self._me].value != self._ours[subject]
        )
        return not on_its_way and note.changed == max(one.changed for one in notes.values())

    def _enforce(self, owner: str, binding: MacBinding) -> None:
        self._in_force[binding.key.path] = owner, binding
        self._remember(binding.key, binding)

    def _withdrawn(self, subject: str, author: str) -> None:
        if not (entry := self._in_force.get(subject)) or entry[0] != author:
            return
        others = {by: note for by, note in self._topic.about(subject).items() if by != self._me}
        if heir := max(others, key=lambda by: others[by].changed, default=None):
            self._enforce(heir, others[heir].value)
        elif self._drives(*entry):
            self._end(subject, entry)
        else:
            eventlet.spawn_after(LINGER_SECONDS, self._end, subject, entry)

    def _end(self, subject: str, entry: tuple[str, MacBinding]) -> None:
        if self._in_force.get(subject) is entry:
            del self._in_force[subject]
            self._remember(entry[1].key, None)
