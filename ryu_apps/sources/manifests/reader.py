"""Reads manifests: from files to resources, each of which is valid in itself."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ryu_apps.errors import InvalidError
from ryu_apps.kinds import HANDLERS, KINDS, api_group
from ryu_apps.resources import fields, metadata
from ryu_apps.resources.fields import FieldError, shown
from ryu_apps.sources.admission.write import Handler, some
from ryu_apps.sources.manifests import exports, foreign
from ryu_apps.sources.manifests.checkout import several_applications
from ryu_apps.sources.manifests.contents import Steps, is_manifest, items, key_of, kind_named_in
from ryu_apps.sources.manifests.documents import Document, documents
from ryu_apps.sources.manifests.files import MAX_FILE_BYTES, Source
from ryu_apps.sources.manifests.pod_templates import replica_sets
from ryu_apps.sources.manifests.shapes import typed
from ryu_apps.sources.manifests.templates import Template, is_template
from ryu_apps.sources.manifests.versions import handler_for, is_removed
from ryu_apps.state.resource import Key, Resource

MAX_NOTICES = 20
"""About single fields. The rest are counted."""

_EMPTY = "it is empty"
_UNUSED = "passed over kinds that we do not use"
_SKIPPED = "skipped, and so NOT enforced"
_STEERING = "not judged, though they route or expose traffic"
_CUSTOM = "read as workloads, by their pod templates"
_STORED = "not expanded, as an export lists what it stores and not what runs"
_REMOVED = "read, though today's clusters no longer serve their apiVersion"


class Place(NamedTuple):
    """Where a resource was written."""

    source: Source
    line: int
    """Where its document starts."""
    steps: Steps
    api_version: str = ""
    kind: str = ""
    """The kind that was written, if it is a custom workload's."""


class Manifests(NamedTuple):
    resources: dict[Key, Resource]
    """In the order in which they were written."""
    origins: dict[Key, str]
    """The name of each one's source."""
    notices: list[str]
    places: Mapping[Key, Place] = {}
    parameters: tuple[str, ...] = ()
    """The names of the Templates' parameters."""
    operated: frozenset[str] = frozenset()
    """The namespaces that have custom resources, for which an operator may make pods."""
    idle: frozenset[Key] = frozenset()
    """The workloads that were given a pod only so that they can be judged."""


def read(
    sources: Iterable[Source],
    *,
    skip_unsupported: bool = False,
    namespace: str = "default",
    parameters: Iterable[tuple[str, str]] = (),
) -> Manifests:
    """Read everything, or raise at the first fault. `namespace` is for those that name none."""
    reader = _Reader(skip_unsupported, namespace, dict(parameters))
    for source in sources:
        reader.read_source(source)
    return reader.finish()


class _Reader:
    def __init__(self, skip_unsupported: bool, namespace: str, given: dict[str, str]) -> None:
        self._skip_unsupported = skip_unsupported
        self._namespace = namespace
        self._given = given
        self._resources: dict[Key, Resource] = {}
        self._places: dict[Key, Place] = {}
        self._exported: dict[Key, exports.Stamp] = {}
        self._custom: list[tuple[Resource, Place]] = []
        self._parameters: list[str] = []
        self._operated: set[str] = set()
        self._notices: list[str] = []
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._barren: list[tuple[Source, str]] = []
        self._clashes: list[tuple[Key, Source, Source]] = []
        self._any_manifest = False

    def read_source(self, source: Source) -> None:
        if len(source.data) > MAX_FILE_BYTES:
            raise InvalidError(f"{source.name}: larger than {MAX_FILE_BYTES >> 20} MiB")
        self._notices += filter(None, [source.notice])
        manifests, stray_line = False, 0
        for line, content in self._documents(source):
            if is_manifest(content, strictly=source.optional and not manifests):
                manifests = True
                for item, steps in items(content):
                    self._read_item(item, Place(source, line, steps))
            else:
                stray_line = stray_line or line
        # Beside manifests, a stray document may be the severed half of a policy.
        if stray_line and manifests:
            raise InvalidError(f"{source.name}: line {stray_line}: not a manifest: it has no kind")
        if not manifests and not (source.renderer and source.optional):
            why = "not a manifest: it has no kind" if stray_line else _EMPTY
            why = "not a manifest" if source.optional and source.data.strip() else why
            self._barren.append((source, why))
        self._any_manifest |= manifests

    def _documents(self, source: Source) -> Iterator[Document]:
        """A folder's file that does not parse ends there, unless it names a kind that counts."""
        try:
            yield from documents(source.name, source.data)
        except InvalidError as error:
            if source.renderer:
                raise InvalidError(f"in what {source.renderer} renders from {error}") from None
            if not source.optional:
                raise
            if kind := kind_named_in(source.data):
                advice = f"it names the kind {kind}, so mend it or leave it out with --exclude"
                raise InvalidError(f"{error}; {advice}") from None

    def finish(self) -> Manifests:
        if self._clashes:
            raise InvalidError(_clash_message(self._clashes))
        notices = self._notices
        if (more := len(notices) - MAX_NOTICES) > 0:
            notices[MAX_NOTICES:] = [f"and {more} more notices about fields"]
        notices += self._about_barren_files()
        notices += exports.settle_addresses(self._resources, self._exported)
        self._add_custom_workloads()
        notices += (f"{what}: {_tally(kinds)}" for what, kinds in self._tallies.items())
        origins = {key: place.source.name for key, place in self._places.items()}
        parameters, operated = tuple(self._parameters), frozenset(self._operated)
        return Manifests(self._resources, origins, notices, self._places, parameters, operated)

    def _about_barren_files(self) -> Iterator[str]:
        # A failed export leaves an empty file, which must not pass for an open network.
        for source, why in self._barren:
            if not self._any_manifest:
                others = ", and no other file is a manifest" * (len(self._barren) > 1)
                raise InvalidError(f"{source.name}: {why}{others}")
            if not source.optional:
                yield f"{source.name}: passed over; {why}"
        found = [(source.name, why) for source, why in self._barren if source.optional]
        if empty := [name for name, why in found if why == _EMPTY]:
            yield f"passed over empty files: {some(empty)}"
        if names := [name for name, why in found if why != _EMPTY]:
            files = "files that are no manifests" if names[1:] else "file that is no manifest"
            yield f"passed over {len(names):,} {files}: {some(names)}"

    def _read_item(self, item: Any, place: Place, template: Template | None = None) -> None:
        try:
            fields.expect(isinstance(item, dict), "", "a manifest", item)
            kind, version = item.get("kind"), item.get("apiVersion") or ""
            if kind is None:
                raise FieldError("kind", "missing")
            fields.expect(isinstance(kind, str), "kind", "text", kind)
            fields.expect(isinstance(version, str), "apiVersion", "text", version)
            if is_template(item):
                self._read_template(item, place)
            elif handler := handler_for(kind, version):
                self._read_ours(item, handler, Place(*place[:3], version))
            else:
                self._read_foreign(item, version, place)
        except FieldError as error:
            advice = template.advice(str(error)) if template else ""
            title = self._title(item, place.line)
            raise InvalidError(f"{place.source.name}: {title}: {error}{advice}") from None

    def _read_template(self, item: dict[str, Any], place: Place) -> None:
        if "objects" in place.steps or ("items" in place.steps and exports.stamp(item).version):
            self._tallies[_STORED]["Template"] += 1
            return
        template = Template(item, self._given)
        self._parameters += template.parameters
        for inner, steps in items(template.objects(), (*place.steps, "objects")):
            self._read_item(inner, place._replace(steps=steps), template)
        if template.unset:
            self._notices.append(
                f"{place.source.name}: required parameters have no value, though no verdict "
                f"needs them: {some(template.unset)}"
            )

    def _read_ours(self, item: dict[str, Any], handler: Handler[Any], place: Place) -> None:
        notices: list[str] = []
        resource = resource_from(self._named(item), handler, self._namespace, notices)
        key, stamp = resource.key, exports.stamp(item)
        self._notices += (f"{place.source.name}: {key}: {notice}" for notice in notices)
        if is_removed(key.kind, place.api_version) and not stamp.version:
            self._tallies[_REMOVED][f"{key.kind} of {place.api_version}"] += 1
        if (first := self._resources.get(key)) is not None:
            if first == resource:
                return
            if not stamp.is_of_one_object_with(
                earlier := self._exported.get(key, exports.UNSTAMPED)
            ):
                self._clashes.append((key, self._places[key].source, place.source))
                return
            self._tallies["exported twice, and read at the later resourceVersion"][key.kind] += 1
            if stamp.version < earlier.version:
                return
        self._resources[key], self._places[key] = resource, place
        if stamp is not exports.UNSTAMPED:
            self._exported[key] = stamp

    def _named(self, item: dict[str, Any]) -> dict[str, Any]:
        """The item with a name in place of a `generateName`, as the API server would give it."""
        match item:
            case {"metadata": {"generateName": str(stem)} as given} if stem and not given.get(
                "name"
            ):
                namespace = given.get("namespace") or self._namespace
                names = (f"{stem[:58]}{n or '':x>5}" for n in count())
                taken = self._resources
                name = next(
                    name
                    for name in names
                    if Key(item["kind"], str(namespace), name) not in taken
                    and Key(item["kind"], "", name) not in taken
                )
                return item | {"metadata": given | {"name": name}}
        return item

    def _read_foreign(self, item: dict[str, Any], version: str, place: Place) -> None:
        kind, group = item["kind"], api_group(version)
        full_name = f"{kind}.{group}"
        if foreign.governs(kind, group):
            self._refuse(
                full_name,
                f"{kind} of {shown(version)} is a network policy that we do not implement",
            )
        elif "." in group and (inner := foreign.embedded_policy(item.get("spec"))):
            self._refuse(
                full_name, f"{kind} of {shown(version)} makes a {inner}, where we do not read one"
            )
        elif "." in group and (stand_ins := replica_sets(item, group)):
            self._tallies[_CUSTOM][kind] += 1
            for one in stand_ins:
                resource = resource_from(one, HANDLERS["ReplicaSet"], self._namespace, [])
                self._custom.append((resource, place._replace(api_version=version, kind=kind)))
        elif foreign.steers(kind, group):
            self._tallies[_STEERING][full_name] += 1
        else:
            self._tallies[_UNUSED][full_name if kind in KINDS else kind] += 1
            if "." in group and not group.endswith(".k8s.io") and (key := key_of(item)):
                self._operated.add(key.namespace or self._namespace)

    def _refuse(self, full_name: str, problem: str) -> None:
        if not self._skip_unsupported:
            raise FieldError("kind", f"{problem}; to go on without it, use --skip-unsupported")
        self._tallies[_SKIPPED][full_name] += 1

    def _add_custom_workloads(self) -> None:
        for resource, place in exports.unsupplied(self._custom, self._resources):
            self._resources[resource.key], self._places[resource.key] = resource, place

    def _title(self, item: Any, line: int) -> str:
        """What to call a manifest that could not be read."""
        match item:
            case {"kind": str(kind), "metadata": {"name": str(name)} as given} if name:
                namespaced = kind in KINDS and KINDS[kind].namespaced
                namespace = (given.get("namespace") or self._namespace) if namespaced else ""
                title = str(Key(kind, str(namespace)[: fields.MAX_LABEL], name[: fields.MAX_NAME]))
            case {"kind": str(kind)}:
                title = f"{kind} at line {line}"
            case _:
                title = f"line {line}"
        return title if title.isprintable() else shown(title)


def _clash_message(clashes: list[tuple[Key, Source, Source]]) -> str:
    """Names the first resource that is given twice and, in a folder, the rivals that give them."""
    key, first, second = clashes[0]
    message = f"{second.name}: {key}: given twice, differently; first in {first.name}"
    rivals: dict[Path, str] = {}
    for _, *pair in clashes:
        one, other = paths = [Path(source.name) for source in pair]
        if one != other and all(source.optional and not source.renderer for source in pair):
            depth = len(Path(os.path.commonpath(map(Path.absolute, paths))).parts) + 1
            for path in paths:
                below = len(path.absolute().parts) - depth
                rivals[path.parents[below - 1] if below else path] = "manifests"
    if not rivals:
        return message
    root = Path(os.path.commonpath(map(Path.absolute, rivals)))
    return f"{message}\n{several_applications(Path(os.path.relpath(root)), rivals)}"


def resource_from(
    item: dict[str, Any], handler: Handler[Any], namespace: str, notices: list[str] | None
) -> Resource:
    """One manifest as a resource. With no `notices`, no time goes into finding misspellings."""
    kind = handler.kind
    document = item | {"kind": kind.__name__}
    document["metadata"] = metadata.tidied(item.get("metadata"), kind, namespace)
    document.pop("apiVersion", None)
    if not handler.reads_status:
        document.pop("status", None)
    if handler.tidy:
        handler.tidy(document, [] if notices is None else notices)
    resource: Resource = typed(document, kind, notices)
    if not resource.name:
        raise FieldError("metadata.name", "missing")
    handler.check_name("metadata.name", resource.name)
    if kind.namespaced:
        fields.dns_label("metadata.namespace", resource.namespace)
    metadata.check("metadata", resource.metadata, handler.annotations)
    return (handler.check and handler.check(resource)) or resource


def _tally(kinds: Counter[str]) -> str:
    return ", ".join(f"{kind} ({count})" for kind, count in sorted(kinds.items()))
