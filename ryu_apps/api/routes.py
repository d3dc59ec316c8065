"""Declares calls. A handler's signature is what validates its input and what OpenAPI shows."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from msgspec import Struct

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Query(Struct, frozen=True, kw_only=True, rename="kebab"):
    """The parameters after `?`. One that is typed as a tuple or a list may be repeated."""


class Document(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, gc=False):
    """The JSON of a request or a reply."""


class Route:
    """One call. Its handler is given the arguments that it names, out of these:

    `plane`, the ControlPlane; `query`, a Query; `body`, a Document; `request`, WebOb's, for a
    handler that reads the body itself; and each `{part}` of the path, as text.
    It returns a value for msgspec to encode, or a WebOb Response.
    """

    def __init__(
        self,
        method: str,
        path: str,
        handler: Callable[..., Any],
        described: dict[str, dict[str, Any]],
    ) -> None:
        self.method, self.path, self.handler = method, path, handler
        self.stem = path.partition("{")[0]
        """How every path begins that it serves."""
        self.is_question = False
        """Whether it is a POST only because it has a body: it changes nothing."""
        self._described = described

    # The rest is worked out on first use: a start would spend long on calls that never come.
    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(self.path)))

    @cached_property
    def takes(self) -> frozenset[str]:
        return frozenset(inspect.signature(self.handler).parameters)

    @cached_property
    def types(self) -> dict[str, Any]:
        return {"query": Query, **get_type_hints(self.handler)}

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.handler) or ""

    @property
    def accepts(self) -> dict[str, Any]:
        if "body" in self.types:
            return {"application/json": self.types["body"]}
        return self._described.get("accepts", {})

    @property
    def produces(self) -> dict[str, Any]:
        return self._described.get("produces") or {"application/json": self.types["return"]}

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class Routes(list[Route]):
    """A module's calls. `accepts` and `produces` map media types to the types that describe them,
    where a handler reads the request, or makes the response, itself.
    """

    def get(self, path: str, **described: dict[str, Any]) -> Callable[[Handler], Handler]:
        return self._declare("GET", path, described)

    def post(self, path: str, **described: dict[str, Any]) -> Callable[[Handler], Handler]:
        return self._declare("POST", path, described)

    def put(self, path: str, **described: dict[str, Any]) -> Callable[[Handler], Handler]:
        return self._declare("PUT", path, described)

    def question(self, path: str, **described: dict[str, Any]) -> Callable[[Handler], Handler]:
        """A POST that changes nothing, and so is open to all who may read."""

        def declare(handler: Handler) -> Handler:
            self.post(path, **described)(handler)
            self[-1].is_question = True
            return handler

        return declare

    def delete(self, path: str, **described: dict[str, Any]) -> Callable[[Handler], Handler]:
        return self._declare("DELETE", path, described)

    def _declare(
        self, method: str, path: str, described: dict[str, Any]
    ) -> Callable[[Handler], Handler]:
        def declare(handler: Handler) -> Handler:
            self.append(Route(method, path, handler, described))
            return handler

        return declare


class Paths:
    """Finds the calls at a path. A literal one, such as `/v1/vnids/join`, wins over a template."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._literal: dict[str, list[Route]] = {}
        self._templates: list[Route] = []
        for route in routes:
            if route.stem == route.path:
                self._literal.setdefault(route.path, []).append(route)
            else:
                self._templates.append(route)

    def at(self, path: str) -> dict[str, Route]:
        """By method."""
        fitting = self._literal.get(path) or [
            route
            for route in self._templates
            if path.startswith(route.stem) and route.pattern.fullmatch(path)
        ]
        return {route.method: route for route in fitting}
