"""What the start-up files held when the controller last read them."""

from __future__ import annotations

from hashlib import blake2b
from typing import ClassVar

import msgspec

from ryu_apps.state.resource import Key, Metadata, Resource

_ENCODER = msgspec.json.Encoder(order="deterministic")


class StartUp(Resource, frozen=True):
    """Stored beside the users' kinds, so that it changes in the same revision as they do."""

    plural: ClassVar[str] = "start-ups"

    digests: tuple[tuple[str, str, str, str], ...] = ()
    """Kind, namespace, name, and a digest of the manifest."""

    def by_key(self) -> dict[Key, str]:
        return {Key(*key): digest for *key, digest in self.digests}


NO_START_UP = StartUp(metadata=Metadata(name="files"))


def record(resources: dict[Key, Resource]) -> StartUp:
    digests = tuple(
        (key.kind, key.namespace, key.name, _digest(resource))
        for key, resource in resources.items()
    )
    return StartUp(metadata=NO_START_UP.metadata, digests=digests)


def _digest(resource: Resource) -> str:
    return blake2b(_ENCODER.encode(resource), digest_size=12).hexdigest()
