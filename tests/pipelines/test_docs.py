from pathlib import Path

import pytest

from ryu_apps.pipelines.bridges import PIPELINES
from ryu_apps.pipelines.ovn.tables import Router, Switch
from tests.support.reference import registers_text, tables_text


@pytest.mark.parametrize(("bridge", "stages"), [("br0", []), ("br-int", [Switch, Router])])
def test_the_docs_list_the_tables_and_registers_as_declared(bridge, stages):
    page = (Path(__file__).parents[2] / f"docs/{bridge}.md").read_text()
    for tables in (PIPELINES[bridge].tables, *stages):
        assert tables_text(tables) in page
    assert registers_text(PIPELINES[bridge].registers) in page
