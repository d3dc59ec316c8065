"""The client by which a node's commands call the controller, with certificate and token."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ryu_apps.api.client import Client
from ryu_apps.errors import NotFoundError, RyushiftError, UnconfirmedError
from ryu_apps.kinds import from_manifest
from ryu_apps.node.host.record import NodeRecord
from ryu_apps.state.cluster import Cluster


class Controller(Client):
    """Paths start after `/v1/`."""

    def __init__(self, record: NodeRecord, token: str | None) -> None:
        super().__init__(record.url, token or record.token, timeout=60)

    def find(self, path: str) -> dict[str, Any] | None:
        with suppress(NotFoundError):
            return dict(self.get(f"/v1/{path}"))
        return None

    def view(self, *paths: str) -> Cluster:
        """As much of the cluster as these resources, or lists of them, are."""
        replies = [self.get(f"/v1/{path}") for path in paths]
        return Cluster(from_manifest(one) for each in replies for one in each.get("items", [each]))

    def write(self, manifest: dict[str, Any]) -> None:
        """Waits for the other nodes, but does not fail for one that is stalled."""
        with suppress(UnconfirmedError):
            self.apply(manifest)

    def remove(self, kind: str, name: str) -> str:
        """Delete a resource, or else return a notice."""
        try:
            with suppress(NotFoundError):
                self.delete(f"/v1/{kind}s/{name}")
        except RyushiftError as error:
            return f"the cluster keeps {name} until `ryushift delete {kind} {name}`: {error}"
        return ""
