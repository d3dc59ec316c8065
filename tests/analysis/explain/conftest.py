import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
DUMPS = Path(__file__).with_name("dumps")


@pytest.fixture
def explain(ryushift, tmp_path):
    """What `explain -o json` prints for a file, or for some text."""

    def run(dump, *options):
        if isinstance(dump, str):
            (tmp_path / "dump").write_text(dump)
            dump = tmp_path / "dump"
        return json.loads(ryushift("explain", dump, *options, "-o", "json").stdout)

    return run


@pytest.fixture
def ours(ryushift):
    """The flows of node-1 in one of the example topologies."""
    return lambda name, bridge: (
        ryushift("flows", "node-1", "--bridge", bridge, "-f", ROOT / "topologies" / name).stdout
    )


def outside(name):
    if not (path := ROOT.parent / "shared" / name).exists():
        pytest.skip(f"{path} is not here")
    return path
