"""Renders a kustomization with `kustomize build`, and tells which files it is made of."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.contents import key_of
from ryu_apps.sources.manifests.documents import documents
from ryu_apps.sources.manifests.files import Source, mappings_in
from ryu_apps.sources.manifests.renderers import installed, output_of
from ryu_apps.state.resource import Key

NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
RENDERER = "kustomize"

# Fields are in lower case, since kustomize takes them in any.
_PLUGIN_FIELDS = ("generators", "transformers", "validators")
_PATH_FIELDS = {
    *("resources", "bases", "components", "crds", "configurations", "patchesstrategicmerge"),
    *("path", "paths", "files", "envs", "env", "targetfilepath", *_PLUGIN_FIELDS),
}
_REMOTE = r"(?i)([^=\s]*=)?(git::|[a-z][a-z+]*://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])"


def render(kustomization: Path) -> Source:
    folder = kustomization.parent
    for file in _with_bases(kustomization):
        _refuse_what_is_not_local(file, folder)
    return Source(str(kustomization), _build(folder, folder), renderer=RENDERER)


def origins(kustomization: Path) -> dict[Key, Path]:
    """The file that each rendered resource came from, as a throwaway overlay reports it."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="ryushift-origins-") as name:
        scratch = Path(name).resolve()
        base = os.path.relpath(kustomization.parent.resolve(), scratch)
        overlay = {"resources": [base], "buildMetadata": ["originAnnotations"]}
        (scratch / NAMES[0]).write_text(json.dumps(overlay))
        rendered = _build(scratch, kustomization.parent)
    found = {}
    for _, item in documents(str(kustomization), rendered):
        match item:
            case {"metadata": {"annotations": {"config.kubernetes.io/origin": str(note)}}}:
                [(_, origin)] = documents(str(kustomization), note.encode())
                if (key := key_of(item)) and "path" in origin:
                    found[key] = Path(os.path.normpath(scratch / str(origin["path"])))
    return found


def local_paths(kustomization: Path) -> list[Path]:
    """The files and folders that a kustomization names, resolved."""
    named = (kustomization.parent / text for _, text in _references(_content(kustomization)))
    return [path.resolve() for path in named if os.path.exists(path)]  # noqa: PTH110 (too long a name)


def patch_files(kustomization: Path) -> list[Path]:
    """The patches of a kustomization and of its bases, the outermost first."""
    return [
        file.parent / text
        for file in _with_bases(kustomization)
        for field, text in _references(_content(file))
        if field.startswith("patches") and "\n" not in text
    ]


def is_component(kustomization: Path) -> bool:
    return _content(kustomization).get("kind") == "Component"


def _build(folder: Path, subject: Path) -> bytes:
    for program, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if installed(program):
            return output_of([program, verb, str(folder.absolute())], subject)
    raise InvalidError(
        f"{subject} has a kustomization, and neither kustomize nor kubectl is installed. "
        f"Install one, or {_piping(subject)}"
    )


def _piping(folder: Path, *options: str) -> str:
    build = " ".join(["kustomize build", *options, str(folder)])
    return f"pipe in what it renders: {build} | ryushift COMMAND -f -"


def _content(kustomization: Path) -> dict[str, Any]:
    """Empty if it is broken, which is for kustomize to explain."""
    found = mappings_in(kustomization)
    return {key.lower(): value for key, value in found[0].content.items()} if found else {}


def _with_bases(kustomization: Path) -> list[Path]:
    found, seen = [kustomization], {kustomization.parent.resolve()}
    for file in found:
        for path in local_paths(file):
            if path not in seen:
                seen.add(path)
                found += (path / name for name in NAMES if (path / name).is_file())
    return found


def _references(value: Any, field: str = "", key: str = "") -> Iterator[tuple[str, str]]:
    """Each text that kustomize would load as a path, with the top-level field that holds it."""
    if isinstance(value, dict):
        for inner, part in value.items():
            if not inner.lower().endswith(("labels", "annotations")):  # one may be called `env`
                yield from _references(part, field or inner.lower(), inner.lower())
    elif isinstance(value, list):
        for part in value:
            yield from _references(part, field, key)
    elif isinstance(value, str) and key in _PATH_FIELDS:
        yield field, value


def _refuse_what_is_not_local(kustomization: Path, folder: Path) -> None:
    # Read strictly: what we cannot parse might name anything.
    if kustomization.is_file():
        list(documents(str(kustomization), kustomization.read_bytes()))
    content = _content(kustomization)
    if content.get("helmcharts") or content.get("helmchartinflationgenerator"):
        raise InvalidError(
            f"{kustomization}: helmCharts may download charts, and ryushift fetches nothing; "
            + _piping(folder, "--enable-helm")
        )
    for field, text in _references(content):
        named = [text]
        if field in _PLUGIN_FIELDS:
            inline = "\n" in text or text.startswith("{")
            configs = (
                documents(str(kustomization), text.encode())
                if inline
                else mappings_in(kustomization.parent / text)
            )
            named += (path for config in configs for _, path in _references(config.content))
        if remote := next((one for one in named if re.match(_REMOTE, one.strip())), None):
            raise InvalidError(
                f"{kustomization}: {field}: {remote} is remote, and ryushift fetches nothing; "
                + _piping(folder)
            )
