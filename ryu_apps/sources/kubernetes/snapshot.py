"""Reads a live cluster once, for the commands that otherwise read files."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.sources.admission.admit import admitted
from ryu_apps.sources.admission.write import some
from ryu_apps.sources.kubernetes.discovery import (
    Collection,
    judged_without,
    not_enforced,
    served,
    unjudged_policies,
)
from ryu_apps.sources.kubernetes.objects import key_of, observe
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer, Document
from ryu_apps.sources.manifests import exports
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import Manifests, Place
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Key, Resource

_LISTS_AT_ONCE = 8
_SKIP = "to go on without them, use --skip-unsupported"


def snapshot(server: ApiServer, *, skip_unsupported: bool) -> Manifests:
    """What the cluster holds, as if it had been exported. It needs only the right to list."""
    resources: dict[Key, Resource] = {}
    stamps: dict[Key, exports.Stamp] = {}
    notices: list[str] = []

    def read(collection: Collection) -> None:
        try:
            for item in _items(server, collection):
                key, one = key_of(collection.kind, item), observe(collection.kind, item)
                if one.resource:
                    resources[key], stamps[key] = one.resource, exports.stamp(item)
                if one.problem:
                    notices.append(f"{key}: {one.problem}")
        except ApiError as error:
            if not error.code:
                raise
            notices.append(_unread(collection, error, skip_unsupported))

    with ThreadPoolExecutor(_LISTS_AT_ONCE) as threads:
        unjudged = threads.submit(unjudged_policies, server)
        list(threads.map(read, served(server)))
        if kinds := unjudged.result():
            if not skip_unsupported:
                problem = f"has network policies that we do not implement: {some(kinds)}"
                raise InvalidError(f"{server.url} {problem}; {_SKIP}")
            notices.append(not_enforced(kinds))
    resources = dict(sorted(resources.items()))
    notices = [*sorted(notices), *exports.settle_addresses(resources, stamps)]
    source = Source(server.url, b"")
    places = {key: Place(source, 0, (), one.api_version) for key, one in resources.items()}
    return Manifests(resources, dict.fromkeys(resources, server.url), notices, places)


def admitted_without_faulty(manifests: Manifests) -> tuple[Cluster, list[str]]:
    """The cluster of a snapshot. Each resource that admission refuses is left out, and named."""
    while True:
        try:
            return admitted(manifests)
        except RyushiftError as error:
            if not isinstance(key := error.culprit, Key) or key not in manifests.resources:
                raise
            effect = "NOT enforced" if manifests.resources.pop(key).restricts else "left out"
            problem = str(error).removeprefix(f"{manifests.origins[key]}: ")
            manifests.notices.append(f"{problem}; it is {effect}")


def _items(server: ApiServer, collection: Collection) -> Iterator[Document]:
    for page in server.pages(collection.path, **collection.query):
        yield from page.items or ()


def _unread(collection: Collection, error: ApiError, skip_unsupported: bool) -> str:
    """The notice about a collection that cannot be listed, unless no answer is possible."""
    if collection.kind == "Pod":
        raise error
    if collection.is_needed and collection.kind != "Node" and not skip_unsupported:
        raise InvalidError(f"{error}; the answer may depend on {collection}, so {_SKIP}")
    return judged_without(collection, error)
