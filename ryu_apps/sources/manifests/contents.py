"""Tells manifests from the other YAML and JSON of a repository, and opens lists of them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ryu_apps.kinds import KINDS
from ryu_apps.sources.manifests.documents import LongList
from ryu_apps.sources.manifests.foreign import governs
from ryu_apps.state.resource import Key

Steps = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a document to a value in it."""

_SIGNS = {"apiVersion", "kind", "metadata", "spec", "items"}
_HOLDERS_OF_PODS = ("Rollout", "VirtualMachine")
_KIND = rb"\b[kK]ind\W{1,8}(\w+)"
_GROUP = rb"\bapiVersion\W{1,8}([\w.-]+)/"


def is_manifest(content: Any, *, strictly: bool = False) -> bool:
    """Whether a document was meant as a manifest, or a list of them.

    One sign is enough, unless `strictly`: a Chart.yaml has an `apiVersion`, and Helm's values
    may have a `kind`.
    """
    if isinstance(content, list):
        inner = (isinstance(one, dict) and is_manifest(one, strictly=strictly) for one in content)
        return any(inner) if content else not strictly
    if not isinstance(content, dict) or not (signs := _SIGNS & content.keys()):
        return False
    if not strictly:
        return True
    kind, version = content.get("kind"), content.get("apiVersion", "")
    if not isinstance(kind, str):
        listed = "items" in signs and is_manifest(content["items"], strictly=True)
        return listed or ("metadata" in signs and not signs.isdisjoint(("apiVersion", "spec")))
    if kind in KINDS:
        return len(signs) > 1 or KINDS[kind].restricts
    if not isinstance(version, str):
        return False
    return bool(version) or (kind.isidentifier() and (len(signs) > 1 or "objects" in content))


def kind_named_in(data: bytes) -> str | None:
    """A kind that bears on the answer, in a file that cannot be parsed."""
    text = data.replace(b"\0", b"")  # UTF-16
    groups = {"", *(group.decode() for group in re.findall(_GROUP, text))}
    for kind in dict.fromkeys(word.decode() for word in re.findall(_KIND, text)):
        one = kind.removesuffix("List")
        if one in (*KINDS, *_HOLDERS_OF_PODS) or any(governs(one, group) for group in groups):
            return str(kind)
    return None


def items(content: Any, steps: Steps = ()) -> Iterator[tuple[Any, Steps]]:
    """The manifests in a document, itself or the items of its lists, and the way to each."""
    opened = [iter([(content, steps)])]
    while opened:
        for item, way in opened[-1]:
            if isinstance(item, dict) and (listed := _listed(item)) is not None:
                opened.append(_numbered(listed, (*way, "items")))
                break
            if isinstance(item, list):
                opened.append(_numbered(item, way))
                break
            yield item, way
        else:
            opened.pop()


def _numbered(listed: Iterable[Any], steps: Steps) -> Iterator[tuple[Any, Steps]]:
    return ((item, (*steps, index)) for index, item in enumerate(listed))


def _listed(listing: dict[str, Any]) -> Iterable[Any] | None:
    """The items of a `List`; None for any other mapping."""
    if "items" not in listing:
        return None
    kind, listed = str(listing.get("kind", "List")), listing["items"]
    if not kind.endswith("List") or not isinstance(listed, list | LongList | None):
        return None
    if not listed or kind == "List":
        return listed or []
    # The API server leaves out the kind of each item of a PodList.
    shared = {"apiVersion": listing.get("apiVersion"), "kind": kind.removesuffix("List")}
    return (
        shared | item if isinstance(item, dict) and "kind" not in item else item for item in listed
    )


def key_of(item: Any) -> Key | None:
    """A manifest's kind and name, and the namespace that it spells out."""
    match item:
        case {"kind": str(kind), "metadata": {"name": str(name)} as metadata}:
            return Key(kind, str(metadata.get("namespace") or ""), name)
    return None
