"""Keeps the bandwidth, delay and loss of every interface in a lab."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ryu_apps.errors import RyushiftError, UnavailableError
from ryu_apps.lab.protocol import Interface, Wire
from ryu_apps.node import shaping
from ryu_apps.resources.links import Shape

_PLAIN = Shape()


class Shaper:
    """A shape that a user sets by hand lasts until the declared one changes."""

    def __init__(self, members: Mapping[str, Any]) -> None:
        self.shapes: dict[Interface, Shape] = {}
        """Those in force."""
        self._members = members
        self._declared: dict[Interface, Shape] = {}

    def declare(self, wanted: Mapping[Interface, Shape]) -> RyushiftError | None:
        """Apply what has changed. Returns the first failure, which stops no other interface."""
        failure = None
        for interface, shape in wanted.items():
            if shape != self._declared.get(interface, _PLAIN):
                try:
                    self.set(interface, shape)
                    self._declared[interface] = shape
                except RyushiftError as error:
                    failure = failure or error
        return failure

    def set(self, interface: Interface, shape: Shape) -> None:
        member = self._members[interface.owner]
        try:
            shaping.shape(member, interface.device, shape, self.shapes.get(interface, _PLAIN))
        except RyushiftError as error:
            raise UnavailableError(f"cannot give {interface} the shape {shape}: {error}") from None
        self.shapes[interface] = shape

    def forget(self, wire: Wire) -> None:
        for interface in wire.ends:
            self.shapes.pop(interface, None)
            self._declared.pop(interface, None)
