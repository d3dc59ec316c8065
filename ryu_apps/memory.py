"""Holding a large cluster in one Python process."""

from __future__ import annotations

import gc


def tune_collector() -> None:
    """A cluster is large, long-lived and free of cycles: frequent collections would only stall."""
    gc.set_threshold(100_000, 50, 100)
