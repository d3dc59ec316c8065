"""Keeps long-running tasks running: a failure is logged and counted, and the task starts again."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0
_RECOVERED_SECONDS = 60
"""A task that has run for so long before it fails starts again after the shortest pause."""

failure_counts: Counter[str] = Counter()
"""By the task's name."""
failing: dict[object, str] = {}
"""What is wrong with each task that is waiting to start again."""


def supervise(name: str, work: Callable[[], object], subject: object = "") -> None:
    """Run `work` in the calling thread until it returns, starting it again whenever it raises.

    `name` is one of a fixed few, since it labels a metric. `subject` tells namesakes apart.
    """
    pause, token = FIRST_PAUSE_SECONDS, object()
    while True:
        began = time.monotonic()
        try:
            work()
            return
        except Exception as error:
            failing[token] = record_failure(name, error, subject)
        if time.monotonic() - began > _RECOVERED_SECONDS:
            pause = FIRST_PAUSE_SECONDS
        try:
            time.sleep(pause)
        finally:
            del failing[token]
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def start_thread(name: str, work: Callable[[], object], subject: object = "") -> None:
    """Supervise `work` in a new thread, which starts in the caller's network namespace."""
    threading.Thread(target=supervise, args=(name, work, subject), name=name, daemon=True).start()


def record_failure(name: str, error: Exception, subject: object = "") -> str:
    """Log and count an unexpected error, and return it as one line."""
    problem = f"{f'{name} {subject}'.strip()} failed: {error!r}"
    log.error("%s", problem, exc_info=error)
    failure_counts[name] += 1
    return problem
