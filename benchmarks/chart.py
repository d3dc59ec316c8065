"""Draws the ratios in docs/performance.md: `python -m benchmarks.chart > docs/images/ovn.svg`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs/performance.md"

_ROW = re.compile(r"^\| ([^|]+) \|.* \| ([\d.]+) \| \**(\d+)\** \|$", re.MULTILINE)
_LINE, _TOP, _EVEN, _DECADE = 26, 44, 300, 150


def _x(ratio: float) -> int:
    return round(_EVEN + _DECADE * math.log10(ratio))


def _bar(row: int, name: str, ratio: float, target: int) -> Iterator[str]:
    y, (left, right) = _TOP + _LINE * row, sorted((_EVEN, _x(ratio)))
    colour, verdict = ("#2f6f9f", "") if ratio >= target else ("#b8860b", ", short")
    yield f'<text x="{_EVEN - 24}" y="{y + 13}" text-anchor="end">{escape(name)}</text>'
    yield f'<rect x="{left}" y="{y}" width="{right - left}" height="16" fill="{colour}"/>'
    yield f'<rect x="{_x(target) - 1}" y="{y - 3}" width="2" height="22"/>'
    yield f'<text x="{max(right, _x(target)) + 8}" y="{y + 13}">{ratio:g}{verdict}</text>'


def chart() -> str:
    """Of the table rows that end in a ratio and a target."""
    rows = _ROW.findall(PAGE.read_text().partition("### At 100 ports")[0])
    height = _TOP + _LINE * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {height}" width="740"'
        ' font-family="sans-serif" font-size="13">',
        f'<rect width="740" height="{height}" fill="white"/>',
        '<text x="370" y="22" text-anchor="middle" font-weight="bold">How many times better than'
        " OVN, at 10,000 ports (log scale; the marks are targets)</text>",
    ]
    for row, (name, ratio, target) in enumerate(rows):
        parts += _bar(row, name, float(ratio), int(target))
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    print(chart())
