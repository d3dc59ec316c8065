from collections import Counter

import pytest

from tests.api.calls import call, problem

TABLES = "/v1/nodes/node-1/tables"


@pytest.fixture(scope="module")
def dump(unchanging):
    return unchanging.api.get("/v1/nodes/node-1/flows")["items"]


def lines(items):
    return [item["flow"] for item in items]


def test_the_pages_add_up_to_the_dump(unchanging, dump):
    pages = [unchanging.api.get(TABLES, offset=at, limit=25) for at in range(0, len(dump), 25)]
    assert [line for page in pages for line in lines(page["items"])] == lines(dump)
    assert {(page["total"], page["counting"]) for page in pages} == {(len(dump), False)}


def test_every_table_is_counted_while_one_is_listed(unchanging, dump):
    reply = unchanging.api.get(TABLES, table=0)
    assert lines(reply["items"]) == lines(item for item in dump if item["table"] == 0)
    assert unchanging.api.get(TABLES, table="entry") == reply
    counts = {table["table"]: table["flows"] for table in reply["tables"]}
    assert counts == Counter(item["table"] for item in dump)


def test_a_search_wants_every_word_in_the_flow_or_its_owner(unchanging, dump):
    wanted = [item for item in dump if item["owner"] == "Pod red/web" and "arp" in item["flow"]]
    reply = unchanging.api.get(TABLES, search="ARP red/web")
    assert lines(reply["items"]) == lines(wanted) != []
    assert sum(table["flows"] for table in reply["tables"]) == len(wanted)


def test_a_bridge_that_is_not_connected_has_counted_nothing(unchanging):
    assert unchanging.api.get(TABLES, counted=True)["total"] == 0


@pytest.mark.parametrize(
    ("query", "status"), [("limit=1001", 422), ("offset=-1", 422), ("bridge=br9", 404)]
)
def test_bad_questions_are_refused(unchanging, query, status):
    problem(call(unchanging, "GET", f"{TABLES}?{query}"), status)
