"""Lists of names, as sentences give them."""

from __future__ import annotations

from collections.abc import Sequence

_MOST_LISTED = 5


def listed(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    *some, last = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return f"{', '.join(some)} and {last}" if some else last
