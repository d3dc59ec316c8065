"""What the exercises' checks share."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ryu_apps.lab.launch import NewLab

PATIENCE_SECONDS = 10


@contextmanager
def exercise(check: str, **options: object) -> Iterator[NewLab]:
    """A lab of the `cluster.yaml` beside a check, with the app that the command line names."""
    folder = Path(check).parent
    app = sys.argv[1] if sys.argv[1:] else folder / "start.py"
    with NewLab(folder / "cluster.yaml", apps=[app], **options) as lab:
        yield lab
        assert not lab.app_errors(), "the app raised an error"
    print("Passed.")


def expect(condition: Callable[[], object], what: str) -> None:
    """Wait for a condition, and say whether it came."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"expected that {what}"
        time.sleep(0.1)
    print(f"ok: {what}", flush=True)
