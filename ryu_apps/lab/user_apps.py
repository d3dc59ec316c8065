"""Checks the Ryu apps that a lab's controller is to run beside ours."""

from __future__ import annotations

import os
from collections.abc import Iterable
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from ryu_apps.errors import InvalidError

App = str | os.PathLike[str]
"""A Python file, or a module such as `ryu.app.ofctl_rest`."""


def resolved(apps: App | Iterable[App]) -> tuple[str, ...]:
    """Each app once, as `ryu-manager` takes it from any directory."""
    named = [apps] if isinstance(apps, str | os.PathLike) else apps
    return tuple(dict.fromkeys(_resolved(os.fspath(app)) for app in named))


def _resolved(app: str) -> str:
    if os.path.isfile(app):  # noqa: PTH113  (false, too, for a name that no file can have)
        path = str(Path(app).absolute())
        if not path.endswith(".py"):
            raise InvalidError(f"the app {app} is not a Python file: its name must end in .py")
        if "," in path:
            raise InvalidError(f"the path of the app {path} has a comma, at which Ryu splits it")
        return path
    if app.endswith(".py") or not all(part.isidentifier() for part in app.split(".")):
        raise InvalidError(f'the app "{app}" is not a file')
    if not _is_installed(app):
        raise InvalidError(f'the app "{app}" is neither a file nor an installed module')
    return app


def _is_installed(module: str) -> bool:
    """Look a module up without importing its packages, since Ryu's patch the standard library."""
    package, *rest = module.split(".")
    spec = find_spec(package) if package != "__main__" else None
    for name in rest:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    return spec is not None
