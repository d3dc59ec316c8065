"""Reads the bytes of a file, within a limit."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.documents import Document, documents

MAX_FILE_BYTES = 1 << 30


class Source(NamedTuple):
    name: str
    data: bytes
    optional: bool = False
    """It was found in a folder, and so is passed over if it proves to be no manifest."""
    renderer: str = ""
    """`kustomize` or `helm`, if the data is that program's output and not the file's text."""
    notice: str = ""
    """What the user should know of how it was chosen."""


def file_source(path: Path, *, optional: bool = False) -> Source:
    data = bytearray()
    with path.open("rb") as file:
        while len(data) <= MAX_FILE_BYTES and (chunk := file.read(1 << 20)):
            data += chunk
    return Source(str(path), bytes(data), optional)


def mappings_in(path: Path) -> list[Document]:
    """The documents of a file that are mappings; none if it cannot be read or parsed."""
    try:
        found = documents(str(path), file_source(path).data) if path.is_file() else ()
        return [document for document in found if isinstance(document.content, dict)]
    except (InvalidError, OSError):
        return []
