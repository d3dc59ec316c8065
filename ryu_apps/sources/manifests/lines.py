"""Finds the file and line at which a resource's field was written, also behind a renderer."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests import helm, kustomize
from ryu_apps.sources.manifests.contents import Steps, items, key_of
from ryu_apps.sources.manifests.files import Source, file_source, mappings_in
from ryu_apps.sources.manifests.reader import Place
from ryu_apps.state.resource import Key

MAX_TEMPLATE_LINES = 3000
"""In a longer Helm template, aligning it with its output would take too long."""

_DEPTH_CHANGES = {
    yaml.MappingStartEvent: 1,
    yaml.SequenceStartEvent: 1,
    yaml.MappingEndEvent: -1,
    yaml.SequenceEndEvent: -1,
}


class Location(NamedTuple):
    file: str
    line: int


def locate(places: Mapping[Key, Place], fields: Sequence[tuple[Key, Steps]]) -> list[Location]:
    """Where each field is, or else the nearest of its parents that is written out."""
    overlay = cache(_Overlay)
    choices = []
    for key, steps in fields:
        place = places[key]
        if place.source.renderer == kustomize.RENDERER:
            as_written = Key(place.kind or key.kind, key.namespace, key.name)
            *patches, place = overlay(place.source.name).places_of(as_written)
            choices.append([*(patches if steps else ()), place])
        else:
            choices.append([place])

    wanted: defaultdict[Source, set[Steps]] = defaultdict(set)
    for (_, steps), candidates in zip(fields, choices, strict=True):
        for place in candidates:
            wanted[place.source].update(_ways_to(place, steps))
    lines = {source: _lines_in(source.data, ways) for source, ways in wanted.items()}

    found = []
    for (_, steps), (*patches, written) in zip(fields, choices, strict=True):
        setting = (one for one in patches if _ways_to(one, steps)[0] in lines[one.source])
        place = next(setting, written)
        known = lines[place.source]
        line = next((known[way] for way in _ways_to(place, steps) if way in known), place.line)
        if place.source.renderer == helm.RENDERER:
            found.append(_in_template(place.source, line))
        else:
            found.append(Location(place.source.name, line))
    return found


def _ways_to(place: Place, steps: Steps) -> list[Steps]:
    """The steps to a field and to each of its parents, after the line of their document."""
    whole = (place.line, *place.steps, *steps)
    return [whole[:length] for length in range(len(whole), 0, -1)]


def _lines_in(data: bytes, wanted: Collection[Steps]) -> dict[Steps, int]:
    """The lines of some values, in one pass that builds nothing."""
    lines: dict[Steps, int] = {}
    loader: Any = yaml.CBaseLoader(data)
    events: Iterator[Any] = iter(loader.get_event, None)

    def visit(event: Any, steps: Steps, line: int) -> None:
        if steps not in wanted:
            depth = _DEPTH_CHANGES.get(type(event), 0)
            while depth:
                depth += _DEPTH_CHANGES.get(type(next(events)), 0)
            return
        lines[steps] = line + 1
        if isinstance(event, yaml.CollectionStartEvent):
            for index, inner in enumerate(events):
                if isinstance(inner, yaml.CollectionEndEvent):
                    break
                if isinstance(event, yaml.MappingStartEvent):
                    visit(next(events), (*steps, inner.value), inner.start_mark.line)
                else:
                    visit(inner, (*steps, index), inner.start_mark.line)

    # A little of JSON is not YAML to libyaml. The lines before that still hold.
    with suppress(yaml.YAMLError):
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                line = (first := next(events)).start_mark.line
                is_json = not lines and (line + 1,) not in wanted and data.lstrip()[:1] in b"[{"
                visit(first, (1 if is_json else line + 1,), line)
    return lines


def _in_template(rendered: Source, line: int) -> Location:
    """The line of a Helm template that gave a line of its output, by aligning the two."""
    template = Path(rendered.name)
    if not template.is_file():  # it is in a packed chart
        return Location(str(next(one for one in template.parents if one.exists())), 1)
    written, output = (
        [text.strip() for text in source.data.splitlines()[:MAX_TEMPLATE_LINES]]
        for source in (file_source(template), rendered)
    )
    for _, first, end, start, stop in SequenceMatcher(None, output, written).get_opcodes():
        if first < line <= end:
            return Location(rendered.name, max(1, min(start + line - first, stop)))
    return Location(rendered.name, 1)


class _Overlay:
    """The files behind one kustomization's output."""

    def __init__(self, name: str) -> None:
        self._itself = Place(Source(name, b""), 1, ())
        self._contents = cache(_manifests_in)
        self._patches = kustomize.patch_files(Path(name))
        self._origins: dict[Key, Path] = {}
        with suppress(InvalidError):  # kustomize 4.4 and earlier do not tell of origins
            self._origins = kustomize.origins(Path(name))

    def places_of(self, key: Key) -> list[Place]:
        """The patches that name a resource, outermost first, and then where it was written."""
        origin = self._origins.get(key) or self._origins.get(Key(key.kind, "", key.name))
        patches = filter(None, (self._place_in(file, key) for file in self._patches))
        return [*patches, (origin and self._place_in(origin, key)) or self._itself]

    def _place_in(self, file: Path, key: Key) -> Place | None:
        """An overlay may have lengthened the name at both ends, and changed the namespace."""
        alike = [
            (len(one.name), one.namespace == key.namespace, place)
            for one, place in self._contents(file)
            if one.kind == key.kind and one.name in key.name
        ]
        return max(alike, key=lambda one: one[:2])[2] if alike else None


def _manifests_in(file: Path) -> list[tuple[Key, Place]]:
    found = []
    if documents := mappings_in(file):
        source = file_source(file)._replace(name=os.path.relpath(file))
        for line, content in documents:
            for item, steps in items(content):
                if key := key_of(item):
                    found.append((key, Place(source, line, steps)))
    return found
