"""Sets of CPUs, as Linux and Nova write them: `0-3,8,^2`."""

from __future__ import annotations

import re
from functools import lru_cache

from ryu_apps.resources.fields import expect

MAX_CPUS = 4096
MAX_TEXT = 8 * MAX_CPUS

_PART = re.compile(r"\s*(\^?)([0-9]{1,4})(?:-([0-9]{1,4}))?\s*")


@lru_cache(maxsize=1 << 12)
def cpuset(text: str, field: str = "") -> tuple[int, ...]:
    """The CPUs in ascending order. Raises a FieldError that names `field`."""
    wanted = f"CPUs below {MAX_CPUS}, such as 0-3,8,^2"
    expect(len(text) <= MAX_TEXT, field, wanted, text)
    masks = {"": 0, "^": 0}
    for part in text.split(",") if text else ():
        found = _PART.fullmatch(part)
        expect(found, field, wanted, text)
        sign, first, last = found.groups(found[2]) if found else ()
        expect(int(first) <= int(last) < MAX_CPUS, field, wanted, text)
        masks[sign] |= (2 << int(last)) - (1 << int(first))
    mask = masks[""] & ~masks["^"]
    return tuple(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)
