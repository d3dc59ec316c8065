"""The calls that `wide` times. Each change is new to the process, and is made after a pause."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.clusters import Manifest, as_list
from benchmarks.commands import ryushift
from benchmarks.figures import after_pause, seconds
from ryu_apps.api.client import Client
from ryu_apps.kinds import KINDS

PATIENT = {"wait": True, "timeout": 600}

Make = Callable[[int], Manifest | list[Manifest]]
"""Makes a change out of a number. Different numbers give different names, labels or ports."""


class Call(NamedTuple):
    name: str
    trial: Callable[[], float]
    """Makes the call once, and returns the seconds that count."""
    is_linear: bool = False
    """Whether what it reads, changes or prints grows with the size."""
    target: int | None = None
    """The most milliseconds at the largest size."""

    def named(self, name: str) -> Call:
        return self._replace(name=name)


def reading(name: str, work: Callable[[], object], **options: Any) -> Call:
    return Call(name, partial(seconds, work), **options)


def command(
    line: str, *more: str | Path, env: Mapping[str, str] | None = None, **options: Any
) -> Call:
    return reading(f"ryushift {line}", partial(ryushift, *line.split(), *more, env=env), **options)


@contextmanager
def file_of(content: str | bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cluster")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        yield path


def path_of(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    parts = KINDS[manifest["kind"]].plural, metadata.get("namespace"), metadata["name"]
    return "/v1/" + "/".join(filter(None, parts))


class Caller:
    """Makes calls to one controller."""

    def __init__(self, api: Client, env: Mapping[str, str]) -> None:
        self.api, self.env, self.numbers = api, env, count(1)

    def get(self, path: str, *, is_linear: bool = False, **query: object) -> Call:
        name = f"GET {path}{'?' * bool(query)}{'&'.join(query)}".replace("_", "")
        return reading(name, partial(self.api.request, "GET", path, query), is_linear=is_linear)

    def trace(self, source: str, to: str, **options: Any) -> Call:
        """No two are for the same packet."""

        def work() -> None:
            self.api.get("/v1/trace", from_=source, to=to, port=1024 + next(self.numbers))

        work()  # the first starts a private switch
        return reading("GET /v1/trace", work, **options)

    def run(self, line: str, *more: str | Path, **options: Any) -> Call:
        return command(line, *more, env=self.env, **options)

    def watch(self) -> Call:
        def first_line() -> None:
            with closing(self.api.watch()) as updates:
                next(updates)

        return reading("GET /v1/watch, until the whole cluster", first_line, is_linear=True)

    def apply(self, *manifests: Manifest, **query: object) -> float:
        """The seconds until a change is confirmed."""
        replies, text = [], as_list(manifests)
        took = after_pause(lambda: replies.append(self.api.apply(text, **PATIENT, **query)))
        if not replies[0]["changed"]:
            raise AssertionError(f"this changed nothing: {text[:500]}")
        return took

    def delete(self, manifest: Manifest) -> float:
        return after_pause(partial(self.api.delete, path_of(manifest), **PATIENT))

    def change(self, name: str, make: Make, **options: Any) -> Call:
        """Applying something new each time, which stays."""

        def trial() -> float:
            made = make(next(self.numbers))
            return self.apply(*(made if isinstance(made, list) else [made]))

        return Call(name, trial, **options)

    def add(self, what: str, make: Callable[[int], Manifest], **options: Any) -> Iterator[Call]:
        """Adding a new resource, and deleting it."""
        deletions: list[float] = []

        def adding() -> float:
            took = self.apply(made := make(next(self.numbers)))
            deletions.append(self.delete(made))
            return took

        def deleting() -> float:
            if not deletions:
                adding()
            return deletions.pop()

        yield Call(f"add {what}", adding, **options)
        yield Call(f"  and delete {what}", deleting, **options)

    def add_both_ways(self, what: str, make: Callable[[int], Manifest]) -> Iterator[Call]:
        """By REST and by the command. The reply lists each node that has never connected."""
        yield from self.add(what, make, is_linear=True)
        yield self.apply_by_command(what, make)

    def apply_by_command(self, what: str, make: Callable[[int], Manifest]) -> Call:
        def trial() -> float:
            with file_of(as_list([made := make(next(self.numbers))])) as path:
                took = after_pause(partial(ryushift, "apply", "-f", path, env=self.env))
            self.delete(made)
            return took

        return Call(f"ryushift apply, of {what}", trial)
