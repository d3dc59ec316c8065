"""Describes a flow in one sentence."""

from __future__ import annotations

from ryu_apps.analysis.explain.actions import ActionWords
from ryu_apps.analysis.explain.layout import Layout
from ryu_apps.analysis.explain.matches import MatchWords
from ryu_apps.analysis.explain.vocabulary import Vocabulary
from ryu_apps.openflow.fields import Bits
from ryu_apps.openflow.parser import Entry, TableId


class Words:
    """A dump repeats its terms and actions, so each is put into words once."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._places: dict[tuple[TableId, str], tuple[Vocabulary, MatchWords, ActionWords]] = {}

    def say(self, entry: Entry) -> str:
        place = entry.table, self._layout.kind_of(entry)
        if place not in self._places:
            vocabulary = Vocabulary(self._layout, *place)
            self._places[place] = vocabulary, MatchWords(vocabulary), ActionWords(vocabulary)
        _, match, actions = self._places[place]
        if entry.drops and self._layout.is_look_up(entry.table):
            return f"{match.say(entry)}: change nothing"
        said = f"{match.say(entry)}: {actions.say(entry.actions_text)}"
        if self._layout.drops(entry) and not entry.drops:
            said += "; drop"
        return f"{said} ({cause})" if (cause := self._layout.cause(entry)) else said

    def registers(self) -> list[Bits]:
        """Those that the sentences so far have named."""
        used = {one for vocabulary, _, _ in self._places.values() for one in vocabulary.used}
        return sorted(used, key=lambda one: (one.field.order, one.offset, one.name))
