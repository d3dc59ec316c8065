"""Fits the process to a large cluster: its garbage collector, and its limit on open files."""

from __future__ import annotations

import atexit
import gc


def tune_collector() -> None:
    """A cluster is large, long-lived and free of cycles: look at young objects, and seldom more."""
    gc.set_threshold(5000, 20, 5000)  # the second keeps each pause to a few milliseconds
    atexit.register(gc.freeze)  # or Python would search it all for cycles on its way out


def raise_file_limit() -> None:
    """Lift the soft limit on open files, often 1,024: each switch, agent and client takes one."""
    import resource  # which Windows lacks, and `reach -f` runs there

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65536)), hard))
