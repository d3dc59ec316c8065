"""Results of `reach` in files: the rows of the CSV form, and reading either form back."""

from __future__ import annotations

import csv
from pathlib import Path

import msgspec

from ryu_apps.analysis.reach.names import is_cidr
from ryu_apps.analysis.reach.report import Connection, Ends, Report
from ryu_apps.errors import InvalidError
from ryu_apps.state.spans import address_span

COLUMNS = ("from", "to", "protocol", "port", "endPort", "allowed", "depends", "via", "within")
_REQUIRED = 6


def columns_for(report: Report) -> tuple[str, ...]:
    """The last three are there only if an item has one of them."""
    needs_all = any(item.depends or item.via for item in report.items)
    return COLUMNS if needs_all else COLUMNS[:_REQUIRED]


def csv_row(item: Connection) -> tuple[object, ...]:
    allowed = "true" if item.allowed else "false"
    verdict = allowed, item.depends, item.via, " ".join(item.within)
    return item.source, item.to, item.protocol, item.port, item.end_port, *verdict


def read_report(path: Path, by: Ends) -> Report:
    """A file whose name ends in `.csv` is CSV, and any other JSON."""
    is_csv = path.suffix == ".csv"
    if is_csv and by == "workload":
        raise InvalidError(f"{path}: CSV does not say what its groups hold; save workloads as JSON")
    try:
        report = _from_csv(path) if is_csv else msgspec.json.decode(path.read_bytes(), type=Report)
        _check(report)
    except (ValueError, msgspec.MsgspecError, csv.Error, RecursionError) as error:
        form = "csv" if is_csv else "json"
        raise InvalidError(f"{path} is not what `reach -o {form}` prints: {error}") from None
    return report


def _from_csv(path: Path) -> Report:
    with path.open(newline="", encoding="utf-8") as lines:
        rows = csv.DictReader(lines)
        if tuple(rows.fieldnames or ()) not in (COLUMNS, COLUMNS[:_REQUIRED]):
            raise ValueError(f"its first line does not begin {','.join(COLUMNS[:_REQUIRED])}")
        items = [
            {name: row.get(name) or None for name in COLUMNS[:_REQUIRED]}
            | {name: row.get(name) or "" for name in COLUMNS[_REQUIRED:]}
            | {"within": (row.get("within") or "").split()}
            for row in rows
        ]
    return Report(msgspec.convert(items, list[Connection], strict=False))


def _check(report: Report) -> None:
    ends = {end for item in report.items for end in (item.source, item.to)}
    if report.groups and (strangers := ends - report.groups.keys()):
        raise ValueError(f'it has no group "{min(strangers)}"')
    if not all(ends) or not all(all(own) and own for own in report.groups.values()):
        raise ValueError("an end has no name or no members")
    for members in report.groups.values() or [ends]:
        for member in filter(is_cidr, members):
            address_span(member)
