"""Waiting for a cluster, where each look starts a program or more."""

import time
from collections.abc import Callable

PATIENCE = 120
"""Seconds for what takes a few on an idle machine."""


def settles(look: Callable[[], object], expected: object, timeout: float = PATIENCE) -> None:
    """Wait until `look` gives what is expected. Fails the test, with both, if it never does."""
    deadline = time.monotonic() + timeout
    while (seen := look()) != expected:
        assert time.monotonic() < deadline, f"after {timeout} s: {seen!r}, not {expected!r}"
        time.sleep(0.2)
