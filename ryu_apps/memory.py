"""Holding a large cluster in one Python process."""

from __future__ import annotations

import gc


def tune_collector() -> None:
    """A cluster is large, long-lived and free of cycles: look at young objects, and seldom more."""
    gc.set_threshold(5000, 1000, 100)
