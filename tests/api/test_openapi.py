import json
import re
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def document(unchanging):
    return unchanging.api.get("/openapi.json")


def test_every_reference_resolves(document):
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))
    assert (
        {"Problem", "Written", "Pod", "Join"} <= referred <= set(document["components"]["schemas"])
    )


def test_operations_are_named_once_and_declare_their_paths_parts(document):
    names = []
    for path, methods in document["paths"].items():
        for operation in methods.values():
            names.append(operation["operationId"])
            assert operation["summary"], path
            parts = [one["name"] for one in operation["parameters"] if one["in"] == "path"]
            assert parts == re.findall(r"\{(\w+)\}", path)
    assert len(names) == len(set(names))


def test_a_write_is_described_by_the_types_that_validate_it(document):
    join = document["paths"]["/v1/vnids/join"]["post"]
    parameters = {one["name"]: one["schema"] for one in join["parameters"]}
    assert parameters["timeout"] == {"type": "number", "minimum": 0, "maximum": 600, "default": 10}
    assert join["security"] == [{"token": []}]
    body = document["components"]["schemas"]["Join"]
    assert (body["required"], body["additionalProperties"]) == (["namespaces", "to"], False)


@pytest.mark.parametrize(
    ("path", "schema"),
    [("/v1/vnids", "Vnid"), ("/v1/mac-bindings", "Binding"), ("/v1/pods", "Pod")],
)
def test_replies_have_the_fields_described(unchanging, document, path, schema):
    described = document["components"]["schemas"][schema]
    item = unchanging.api.get(path)["items"][0]
    assert set(described["required"]) <= item.keys() <= described["properties"].keys()


def test_the_manual_names_every_call(document):
    manual = (Path(__file__).parents[2] / "docs/rest.md").read_text()
    for path in document["paths"]:
        assert re.sub(r"/?\{.*", "", path).removeprefix("/v1/") in manual
