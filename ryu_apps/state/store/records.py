"""Resources as every store keeps them: JSON, under the name of their kind."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from msgspec.json import Decoder

from ryu_apps.compute.resources.servers import ServerSecrets
from ryu_apps.kinds import KINDS
from ryu_apps.sources.start_up import StartUp
from ryu_apps.state.holds import Hold
from ryu_apps.state.resource import Resource


@cache
def decoders() -> Mapping[str, Decoder[Resource]]:
    """By the name of each kind that revisions hold."""
    kinds: list[type[Resource]] = [*KINDS.values(), StartUp, ServerSecrets, Hold]
    return {kind.__name__: Decoder(kind) for kind in kinds}
