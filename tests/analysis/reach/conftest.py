import json
from itertools import count

import pytest

from tests.support.manifests import text


@pytest.fixture
def write(tmp_path):
    numbers = count()

    def file(*documents):
        path = tmp_path / f"{next(numbers)}.json"
        path.write_text(text(*documents))
        return path

    return file


@pytest.fixture
def listed(ryushift, write):
    """The lines of `reach -o list` for some manifests, with single spaces."""

    def run(documents, *options, against=()):
        options += ("--against", write(*against)) if against else ()
        done = ryushift("reach", "-f", write(*documents), "-olist", *options)
        return [" ".join(line.split()) for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def traced(ryushift, write):
    def run(documents, *arguments):
        return json.loads(ryushift("trace", "-f", write(*documents), "-ojson", *arguments).stdout)

    return run
