"""Reads manifests: from files to resources, each of which is valid in itself."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ryu_apps.errors import InvalidError
from ryu_apps.kinds import HANDLERS, KINDS, api_group
from ryu_apps.resources import fields, metadata
from ryu_apps.resources.external_hosts import RYUSHIFT_API
from ryu_apps.resources.fields import FieldError, shown, suggestion
from ryu_apps.sources.admission.write import Handler
from ryu_apps.sources.manifests.documents import documents
from ryu_apps.sources.manifests.options import DEFAULTS, Rendering
from ryu_apps.sources.manifests.shapes import typed
from ryu_apps.state.resource import Key, Resource

MAX_FILE_BYTES = 1 << 30
MAX_NOTICES = 20
"""About single fields. The rest are counted."""
SUFFIXES = (".yaml", ".yml", ".json")

_FOREIGN_POLICY = re.compile(
    r"\w*(NetworkPolicy|EgressFirewall)\..*|\w*Policy\..*(calico|cilium|antrea).*", re.IGNORECASE
)
_EARLY_GROUPS = ("", "extensions")
"""Early OpenShift served every kind as plain v1, and early Kubernetes many as extensions."""
_OWN_GROUP = api_group(RYUSHIFT_API)
_GROUPS = {*_EARLY_GROUPS, *(api_group(kind.api_version) for kind in KINDS.values())}
_LISTS = {f"{kind}List".lower(): f"{kind}List" for kind in ("", *KINDS)}
_SIGNS_OF_A_MANIFEST = {"apiVersion", "kind", "metadata", "spec", "items"}


class Source(NamedTuple):
    name: str
    data: bytes


class Manifests(NamedTuple):
    resources: dict[Key, Resource]
    """In the order in which they were written."""
    origins: dict[Key, str]
    """The name of each one's source."""
    notices: list[str]


def sources(
    paths: Iterable[str | PathLike[str] | Source], how: Rendering = DEFAULTS
) -> list[Source]:
    """Read files, the manifests anywhere under folders, and standard input for `-`."""
    found = []
    for path in paths:
        try:
            if isinstance(path, Source):
                found.append(path)
            elif path == "-":
                found.append(Source("stdin", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)))
            else:
                found += map(_source, _files(Path(path), how.exclude))
        except OSError as error:
            raise InvalidError(f"{error.filename or path}: {error.strerror}") from None
    return found


def _files(path: Path, exclude: tuple[str, ...]) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not any(one.match(glob) for one in (file, *file.parents) for glob in exclude)
        and not file.is_dir()
    )
    if not files:
        raise InvalidError(f"{path}: no file in this folder ends in {', '.join(SUFFIXES)}")
    return files


def _source(path: Path) -> Source:
    data = bytearray()
    with path.open("rb") as file:
        while len(data) <= MAX_FILE_BYTES and (chunk := file.read(1 << 20)):
            data += chunk
    return Source(str(path), bytes(data))


def read(
    sources: Iterable[Source], *, skip_unsupported: bool = False, namespace: str = "default"
) -> Manifests:
    """Read everything, or raise at the first fault. `namespace` is for those that name none."""
    reader = _Reader(skip_unsupported, namespace)
    for source in sources:
        reader.read_source(source)
    return reader.finish()


class _Reader:
    def __init__(self, skip_unsupported: bool, namespace: str) -> None:
        self._skip_unsupported = skip_unsupported
        self._namespace = namespace
        self._found = Manifests({}, {}, [])
        self._passed_over: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._barren: dict[str, str] = {}
        self._any_manifest = False

    def read_source(self, source: Source) -> None:
        if len(source.data) > MAX_FILE_BYTES:
            raise InvalidError(f"{source.name}: larger than {MAX_FILE_BYTES >> 20} MiB")
        manifests, stray_line = False, 0
        for line, content in documents(*source):
            if _is_manifest(content):
                manifests = True
                for item in _items(content):
                    self._read_item(item, source.name, line)
            else:
                stray_line = stray_line or line
        # Beside manifests, a stray document may be the severed half of a policy.
        if stray_line and manifests:
            raise InvalidError(f"{source.name}: line {stray_line}: not a manifest: it has no kind")
        if stray_line:
            self._barren[source.name] = "not a manifest: it has no kind"
        elif not manifests:
            self._barren[source.name] = "it is empty"
        self._any_manifest |= manifests

    def finish(self) -> Manifests:
        notices = self._found.notices
        if (more := len(notices) - MAX_NOTICES) > 0:
            notices[MAX_NOTICES:] = [f"and {more} more notices about fields"]
        for name, why in self._barren.items():
            # A failed export leaves an empty file, which must not pass for an open network.
            if not self._any_manifest:
                raise InvalidError(f"{name}: {why}")
            notices.append(f"{name}: passed over; {why}")
        if self._passed_over:
            notices.append(f"passed over kinds that we do not use: {_tally(self._passed_over)}")
        if self._skipped:
            notices.append(f"skipped, and so NOT enforced: {_tally(self._skipped)}")
        return self._found

    def _read_item(self, item: Any, origin: str, line: int) -> None:
        notices: list[str] = []
        try:
            fields.expect(isinstance(item, dict), "", "a manifest", item)
            if not (handler := self._handler(item)):
                return
            resource = _resource(item, handler, self._namespace, notices)
        except FieldError as error:
            raise InvalidError(f"{origin}: {self._title(item, line)}: {error}") from None
        key = resource.key
        for notice in notices:
            self._found.notices.append(f"{origin}: {key}: {notice}")
        if self._found.resources.setdefault(key, resource) != resource:
            first = self._found.origins[key]
            raise InvalidError(f"{origin}: {key}: given twice, differently; first in {first}")
        self._found.origins.setdefault(key, origin)

    def _handler(self, item: dict[str, Any]) -> Handler[Any] | None:
        kind, version = item.get("kind"), item.get("apiVersion") or ""
        if kind is None:
            raise FieldError("kind", "missing")
        fields.expect(isinstance(kind, str), "kind", "text", kind)
        fields.expect(isinstance(version, str), "apiVersion", "text", version)
        if handler := _handler_for(kind, version):
            return handler
        group = api_group(version)
        if not _FOREIGN_POLICY.fullmatch(f"{kind}.{group}"):
            self._passed_over[f"{kind}.{group}" if kind in KINDS else kind] += 1
        elif self._skip_unsupported:
            self._skipped[f"{kind}.{group}"] += 1
        else:
            raise FieldError(
                "kind",
                f"{kind} of {shown(version)} is a network policy that we do not implement; to go "
                "on without it, use --skip-unsupported",
            )
        return None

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


def _is_manifest(content: Any) -> bool:
    if isinstance(content, list):
        return not content or any(isinstance(i, dict) and _is_manifest(i) for i in content)
    return isinstance(content, dict) and not _SIGNS_OF_A_MANIFEST.isdisjoint(content)


def _items(content: Any) -> Iterator[Any]:
    """The manifests in a document: itself, or the items of its lists."""
    waiting = [content]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict) and "items" in item and (listed := _listed(item)) is not None:
            waiting += reversed(listed)
        else:
            yield item


def _listed(listing: dict[str, Any]) -> list[Any] | None:
    kind, items = str(listing.get("kind", "List")), listing["items"]
    if not kind.endswith("List") or not isinstance(items, list | None):
        return None
    if not items or kind == "List":
        return items or []
    # The API server leaves out the kind of each item of a PodList.
    shared = {"apiVersion": listing.get("apiVersion"), "kind": kind.removesuffix("List")}
    return [
        shared | item if isinstance(item, dict) and "kind" not in item else item for item in items
    ]


@lru_cache(maxsize=256)
def _handler_for(kind: str, version: str) -> Handler[Any] | None:
    """The rules of a kind of ours, None for another's, and an error for a slip of the pen."""
    group = api_group(version)
    fields.loose_name("kind", kind)
    if group:
        fields.dns_name("apiVersion", group)
    if kind == "Project" and group in ("", "project.openshift.io"):
        return HANDLERS["Namespace"]
    if (listing := _LISTS.get(kind.lower())) == kind:
        raise FieldError("items", "expected a list of manifests")
    if listing:
        raise FieldError("kind", f'unknown kind; did you mean "{listing}"?')
    if handler := HANDLERS.get(kind):
        ours = handler.kind.api_version
        if version == ours or (group in (*_EARLY_GROUPS, api_group(ours)) and group != _OWN_GROUP):
            return handler
        if "." not in group or group in _GROUPS or fields.near_miss(version, [ours], 0.85):
            raise FieldError(
                "apiVersion", f'{shown(version)} has no {kind}; did you mean "{ours}"?'
            )
    elif group == _OWN_GROUP or (group in _GROUPS and fields.near_miss(kind, KINDS, 0.85)):
        raise FieldError("kind", f"unknown kind{suggestion(kind, KINDS)}")
    return None


def _resource(
    item: dict[str, Any], handler: Handler[Any], namespace: str, notices: list[str]
) -> Resource:
    kind = handler.kind
    document = item | {"kind": kind.__name__}
    document["metadata"] = metadata.tidied(item.get("metadata"), kind, namespace)
    document.pop("apiVersion", None)
    if not handler.reads_status:
        document.pop("status", None)
    if handler.tidy:
        handler.tidy(document, notices)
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
