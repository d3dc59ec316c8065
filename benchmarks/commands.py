"""Quick commands, each as a whole process."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.clusters import as_list, cluster
from benchmarks.figures import Figure, repeated
from tests.support.controller import Controller

RUNS = 30


def ryushift(*arguments: str | Path, env: Mapping[str, str] | None = None) -> str:
    """What the command prints."""
    command = [Path(sys.executable).with_name("ryushift"), *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def measure() -> Iterator[Figure]:
    yield Figure("ryushift --help", repeated(lambda: ryushift("--help"), RUNS), 150)
    with Controller() as controller:
        controller.api.apply(as_list(cluster(10_000, 100)))
        samples = repeated(lambda: ryushift("vnids", env=controller.env), RUNS)
    yield Figure("ryushift vnids, at 10,000 pods in 100 namespaces", samples, 150)
