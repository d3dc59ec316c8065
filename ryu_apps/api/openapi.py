"""The OpenAPI document, made from the types that validate requests and encode replies."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import json, structs

from ryu_apps import __version__
from ryu_apps.api.access import READS
from ryu_apps.api.replies import PROBLEM, Problem
from ryu_apps.api.routes import Route
from ryu_apps.kinds import KINDS

Schemas = dict[Any, dict[str, Any]]


def openapi(routes: Sequence[Route]) -> dict[str, Any]:
    types = list(dict.fromkeys([Problem, *(kind for route in routes for kind in _types(route))]))
    found, components = json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, found, strict=True))
    for name, kind in KINDS.items():  # `manifest` adds this, so it is no field of the type
        components[name]["properties"]["apiVersion"] = {"const": kind.api_version}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "ryushift", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _types(route: Route) -> Iterator[Any]:
    yield from route.accepts.values()
    yield from route.produces.values()
    yield from (field.type for field in structs.fields(route.types["query"]))


def _operation(route: Route, schemas: Schemas) -> dict[str, Any]:
    def content(types: dict[str, Any]) -> dict[str, Any]:
        return {media_type: {"schema": schemas[kind]} for media_type, kind in types.items()}

    summary, _, description = route.doc.partition("\n\n")
    is_read = route.method in READS or route.is_question
    operation = {
        "operationId": "_".join(re.findall("[a-z0-9]+", f"{route.method.lower()} {route.path}")),
        "summary": summary,
        "description": description or summary,
        "parameters": list(_parameters(route, schemas)),
        "security": [{"token": []}, {}] if is_read else [{"token": []}],
        "responses": {
            "200": {"description": "Done.", "content": content(route.produces)},
            "default": {"description": "An error.", "content": content({PROBLEM: Problem})},
        },
    }
    if route.accepts:
        operation["requestBody"] = {"required": True, "content": content(route.accepts)}
    return operation


def _parameters(route: Route, schemas: Schemas) -> Iterator[dict[str, Any]]:
    for name in route.pattern.groupindex:
        yield {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
    for field in structs.fields(route.types["query"]):
        schema = dict(schemas[field.type])
        parameter = {"name": field.encode_name, "in": "query", "required": field.required}
        if description := schema.pop("description", None):
            parameter["description"] = description
        if isinstance(field.default, int | float | str):
            schema["default"] = field.default
        yield parameter | {"schema": schema}
