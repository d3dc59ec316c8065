from pathlib import Path

import pytest

from ryu_apps.pipelines.bridges import PIPELINES
from tests.support.reference import registers_text, tables_text


@pytest.mark.parametrize("bridge", PIPELINES)
def test_the_docs_list_the_tables_and_registers_as_declared(bridge):
    page = (Path(__file__).parents[2] / f"docs/{bridge}.md").read_text()
    assert tables_text(PIPELINES[bridge].tables) in page
    assert registers_text(PIPELINES[bridge].registers) in page
