"""Apps' hooks into br0: soft state, which lives in the cluster but in no revision."""

from __future__ import annotations

from enum import Enum
from typing import ClassVar

from ryu_apps.state.resource import Resource

APP_TABLES = range(200, 250)


class HookPoint(Enum):
    AFTER_SOURCE = "after table 20"
    """IP and ARP that a local pod has sent. reg0 holds its VNID."""
    AFTER_POLICY = "after policy"
    """IP that policy has allowed, on its way to a local pod. reg1 holds that pod's VNID."""


class Hook(Resource, frozen=True):
    """An app's request that packets visit its table. Its name is the table's number."""

    plural: ClassVar[str] = "hooks"

    app: str
    point: HookPoint

    @property
    def table(self) -> int:
        return int(self.name)
