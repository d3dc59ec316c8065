"""What a user may say about how manifests are read. It imports nothing, to start quickly."""

from __future__ import annotations

from typing import NamedTuple


class Rendering(NamedTuple):
    """How folders and files become manifests."""

    namespace: str = "default"
    """The namespace of a Helm release, and of manifests that name none."""
    exclude: tuple[str, ...] = ()
    """Globs of the files and folders to leave out of a folder."""
    values: tuple[str, ...] = ()
    """Helm's values files."""
    parameters: tuple[tuple[str, str], ...] = ()
    """The names and values of Templates' parameters."""


DEFAULTS = Rendering()
