"""Expands an OpenShift Template into its objects, as `oc process` does."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from ryu_apps.resources.fields import FieldError, expect

MAX_SUBSTITUTED = 64 << 20
"""The characters that the parameters of one Template may stand for, in all."""
GENERATED = "generated"
"""Stands for a value that OpenShift would draw at random."""

_VERSION = "template.openshift.io/v1"
_AS_TEXT = r"\$\{([a-zA-Z0-9_]+)\}"
_AS_JSON = r"\$\{\{([a-zA-Z0-9_]+)\}\}"


def is_template(item: dict[str, Any]) -> bool:
    """Whether it was meant as an OpenShift Template, whatever is wrong with it."""
    ours = "objects" in item or item.get("apiVersion") == _VERSION
    return item.get("kind") == "Template" and ours


class Template:
    """A required parameter with no value stays as it is written, so it matters only where read."""

    def __init__(self, item: dict[str, Any], given: Mapping[str, str]) -> None:
        version = item.get("apiVersion")
        expect(version in (None, "v1", _VERSION), "apiVersion", f'"{_VERSION}"', version)
        self._item = item
        self._values: dict[str, str] = {}
        self._substituted = 0
        self.parameters: list[str] = []
        self.unset: list[str] = []
        for index, parameter in enumerate(self._list("parameters")):
            field = f"parameters[{index}]"
            expect(isinstance(parameter, dict), field, "a mapping", parameter)
            name, value = parameter.get("name"), parameter.get("value")
            expect(isinstance(name, str), f"{field}.name", "text", name)
            expect(not isinstance(value, dict | list), f"{field}.value", "text", value)
            self.parameters.append(name)
            value = given.get(name, "" if value is None else value)
            if text := value if isinstance(value, str) else str(value).lower():
                self._values[name] = text
            elif parameter.get("generate"):
                self._values[name] = GENERATED
            elif str(parameter.get("required")).lower() in ("true", "yes"):
                self.unset.append(name)
            else:
                self._values[name] = ""

    def objects(self) -> list[Any]:
        """The objects, with the parameters' values and the Template's labels."""
        if "objects" not in self._item:
            raise FieldError("objects", "missing")
        labels = self._filled(self._item.get("labels") or {})
        expect(isinstance(labels, dict), "labels", "a mapping", labels)
        objects: list[Any] = self._filled(self._list("objects"))
        for one in objects if labels else ():
            metadata = one.get("metadata") if isinstance(one, dict) else None
            if isinstance(metadata, dict) and isinstance(own := metadata.get("labels") or {}, dict):
                metadata["labels"] = own | labels
        return objects

    def advice(self, problem: str) -> str:
        """The end of an error's message: the parameter whose lack of a value it shows."""
        for name in self.unset:
            if f"${{{name}}}" in problem or f"${{{{{name}}}}}" in problem:
                return f"; the parameter {name} is required: give --param {name}=VALUE"
        return ""

    def _list(self, field: str) -> list[Any]:
        listed = self._item.get(field) or []
        expect(isinstance(listed, list), field, "a list", listed)
        return listed

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._text(key): self._filled(part) for key, part in value.items()}
        if isinstance(value, list):
            return [*map(self._filled, value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        if not (whole := re.fullmatch(_AS_JSON, value)):
            return self._text(value)
        try:
            return msgspec.json.decode(text := self._value(whole))
        except (ValueError, RecursionError):
            return text

    def _text(self, text: str) -> str:
        return re.sub(_AS_TEXT, self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        value = self._values.get(reference[1], reference[0])
        self._substituted += len(value)
        if self._substituted > MAX_SUBSTITUTED:
            raise FieldError("parameters", f"they expand to more than {MAX_SUBSTITUTED >> 20} MiB")
        return value
