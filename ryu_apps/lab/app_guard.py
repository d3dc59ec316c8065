"""Keeps a lab's controller running when a user's Ryu app fails, and records the traceback.

`ryu-manager` is given this module ahead of those apps. It holds no app of its own.
"""

from __future__ import annotations

import logging
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ryu_apps.errors import InvalidError
from ryu_apps.home import hand_over, home
from ryu_apps.lab.registry import APP_ERRORS
from ryu_apps.openflow import framework
from ryu_apps.openflow.messages import VERSION

log = logging.getLogger(__name__)

_ryu = import_module(framework.App.__module__)
_RYU = _ryu.__name__.partition(".")[0]
_LOADERS = (__file__, str(Path(_ryu.__file__ or "").parents[1] / "utils.py"), _ryu.__file__)
_OURS = "ryu_apps.controller"
_MOST_ERRORS = 100


class _Recorder(logging.Handler):
    """Writes each error once to the lab's folder, since a handler may fail on every packet."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self._file = home().parent / APP_ERRORS
        self._seen: set[object] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        place = tuple(line for line in text.splitlines() if line.startswith("  File ")) or text
        if place not in self._seen and len(self._seen) < _MOST_ERRORS:
            self._seen.add(place)
            with self._file.open("a", errors="backslashreplace") as errors:
                print(text, file=errors)
            hand_over(self._file)


def _own_traceback(error: BaseException) -> str:
    """The traceback from where the app's code begins."""
    # Ryu takes a file that does not parse for the name of a module, and fails again.
    if isinstance(error.__context__, SyntaxError):
        error = error.__context__
    frames = error.__traceback__
    while frames and (
        (file := frames.tb_frame.f_code.co_filename) in _LOADERS
        or "importlib" in file
        or file.endswith("contextlib.py")
    ):
        frames = frames.tb_next
    if isinstance(error, InvalidError) and not frames:
        return str(error)
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


@contextmanager
def _reported(app: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        log.error(
            "The app %s did not start, and the cluster runs without it:\n%s",
            app,
            _own_traceback(error),
        )


def _guard(manager: Any) -> None:
    """Let the apps that the manager has yet to load fail alone."""
    load, instantiate = manager.load_app, manager._instantiate
    guarded = set()

    def load_app(name: str) -> Any:
        if name == _OURS:
            return load(name)
        with _reported(name):
            taken = sys.modules.get(Path(name).stem) if name.endswith(".py") else None
            if taken and getattr(taken, "__file__", "") != name:  # Ryu would load it into that
                raise InvalidError(f'"{taken.__name__}" names another module; rename the file')
            if not (app := load(name)):
                raise InvalidError(f"it defines no subclass of {framework.App.__name__}")
            if VERSION not in (app.OFP_VERSIONS or [VERSION]):
                raise InvalidError("its OFP_VERSIONS lack OpenFlow 1.3, which the switches speak")
            guarded.add(name)
            return app
        return None

    def instantiate_app(name: str | None, *arguments: Any, **contexts: Any) -> Any:
        if name is None or name not in guarded:
            return instantiate(name, *arguments, **contexts)
        with _reported(name):
            app = instantiate(name, *arguments, **contexts)
            _guard_start(name, app)
            return app
        return None

    manager.load_app, manager._instantiate = load_app, instantiate_app


def _guard_start(name: str, app: Any) -> None:
    start = app.start

    def start_app() -> Any:
        with _reported(name):
            return start()
        # Or its queue of events would fill, and then stop whoever sends them.
        for other in _ryu.SERVICE_BRICKS.values():
            other.unregister_observer_all_event(app.name)
        return None

    app.start = start_app


_recorder = _Recorder()
for _logger in (__name__, _ryu.__name__, f"{_RYU}.lib.hub"):
    logging.getLogger(_logger).addHandler(_recorder)
_guard(_ryu.AppManager.get_instance())
