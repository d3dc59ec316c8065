"""Finds what a folder deploys: its manifests, or what its kustomization or chart renders."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests import helm, kustomize
from ryu_apps.sources.manifests.files import MAX_FILE_BYTES, Source, file_source
from ryu_apps.sources.manifests.options import DEFAULTS, Rendering

SUFFIXES = (".yaml", ".yml", ".json")
MAX_LISTED = 30
"""The applications that an error names."""

_POD_SPEC = rb"""\bcontainers["']?\s*:|\bkind["']?\s*:\s*["']?(Pod|Deployment|\w+Set)\b"""


def sources(
    paths: Iterable[str | os.PathLike[str] | Source], how: Rendering = DEFAULTS
) -> list[Source]:
    """Read files, what folders deploy, and standard input for `-`."""
    found, paths = [], list(paths)
    for path in paths:
        try:
            if isinstance(path, Source):
                found.append(path)
            elif path == "-":
                found.append(Source("stdin", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)))
            elif (path := Path(path)).is_dir():
                found += _folder_sources(path, how)
            elif path.suffix == ".tgz":
                found += helm.render(path, how)
            elif _stands_for_its_folder(path, paths):
                found += _Application(path).render(how)
            else:
                found.append(file_source(path))
        except OSError as error:
            raise InvalidError(f"{error.filename or path}: {error.strerror}") from None
    return found


class _Application(NamedTuple):
    """A folder that a program renders."""

    marker: Path
    """Its kustomization, or its Chart.yaml."""

    @property
    def folder(self) -> Path:
        return self.marker.parent

    @property
    def is_chart(self) -> bool:
        return self.marker.name == helm.CHART

    def render(self, how: Rendering) -> list[Source]:
        return helm.render(self.folder, how) if self.is_chart else [kustomize.render(self.marker)]


def _stands_for_its_folder(path: Path, given: list[str | os.PathLike[str] | Source]) -> bool:
    """A kustomization or Chart.yaml does, unless it came with its neighbours, as by `*.yaml`."""
    if path.name not in (*kustomize.NAMES, helm.CHART) or not path.is_file():
        return False
    files = (Path(one) for one in given if not isinstance(one, Source) and one != "-")
    return not any(one != path and one.parent == path.parent and one.is_file() for one in files)


def _folder_sources(root: Path, how: Rendering) -> list[Source]:
    applications: list[_Application] = []
    files: list[Path] = []
    for folder, names, below in _walk(root, how.exclude):
        if marker := next((n for n in (*kustomize.NAMES, helm.CHART) if n in names), None):
            applications.append(application := _Application(folder / marker))
            if folder == root:
                return application.render(how)
            if application.is_chart:
                below.clear()
        files += (folder / name for name in names if name.lower().endswith(SUFFIXES))
    if applications:
        return _only_application(root, applications, sorted(files), how)
    if not files:
        raise InvalidError(f"{root}: no file in this folder ends in {', '.join(SUFFIXES)}")
    return [file_source(file, optional=True) for file in sorted(files)]


def _walk(root: Path, exclude: tuple[str, ...]) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Each folder, with the names of its files and of the folders that are yet to be entered."""

    def refuse(error: OSError) -> None:
        raise error

    def wanted(path: Path) -> bool:
        if path.name.startswith(".") or path.name == "node_modules":
            return False
        return not any(_matches(path, root, glob) for glob in exclude)

    seen = set()
    for top, below, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(top)) in seen:
            below.clear()
            continue
        seen.add(real)
        folder = Path(top)
        below[:] = sorted(name for name in below if wanted(folder / name))
        # A pipe would never end. A dangling link stays, so that reading it names it.
        paths = (folder / name for name in names)
        files = (one for one in paths if wanted(one) and (one.is_file() or not one.exists()))
        yield folder, [file.name for file in files], below


def _matches(path: Path, root: Path, glob: str) -> bool:
    """Whether a glob names a path: as the user would type it, or by its last parts."""
    glob = os.path.normpath(glob).removeprefix("**/")
    within = f"/{path.relative_to(root)}"
    return fnmatchcase(within, f"*/{glob}") or fnmatchcase(str(path), glob)


def _only_application(
    root: Path, applications: list[_Application], files: list[Path], how: Rendering
) -> list[Source]:
    """The one application below a folder, and the files beside it. Several are an error."""
    users: dict[Path, list[Path]] = {}
    for one in applications:
        for path in () if one.is_chart else kustomize.local_paths(one.marker):
            users.setdefault(path, []).append(one.folder)
    folders = {one.folder for one in applications}
    beside = [
        file_source(file, optional=True)
        for file in files
        if folders.isdisjoint(file.parents) and file.resolve() not in users
    ]
    plain = {Path(one.name).parent for one in beside if re.search(_POD_SPEC, one.data)}
    whole = [one for one in applications if one.is_chart or not kustomize.is_component(one.marker)]
    tops = [one for one in whole if one.folder.resolve() not in users]
    if len(tops) == 1 and not plain:
        first, *rest = tops[0].render(how)
        notice = f"rendered {tops[0].folder}, the only chart or overlay in {root}"
        return [first._replace(notice=notice), *rest, *beside]
    if not whole and beside:
        return beside

    choices = dict.fromkeys(plain, "manifests")
    for one in whole or applications:
        if not (used_by := users.get(one.folder.resolve())):
            choices[one.folder] = "Helm chart" if one.is_chart else "kustomization"
        elif set(used_by).isdisjoint(one.folder.parents):
            choices[one.folder] = "kustomization, a base of others"
    raise InvalidError(several_applications(root, choices))


def several_applications(root: Path, choices: dict[Path, str]) -> str:
    """Says which of the things below a folder the user may name in its place."""
    ordered = sorted(choices, key=lambda path: (len(path.parts), path))
    lines = [f"  {path}  ({choices[path]})" for path in sorted(ordered[:MAX_LISTED])]
    if ordered[MAX_LISTED:]:
        lines.append(f"  and {len(ordered) - MAX_LISTED} more")
    advice = "name one of them, or leave the others out with --exclude"
    return "\n".join([f"{root} holds several applications or overlays; {advice}:", *lines])
