"""The address set of an IPv6 `ipBlock`."""

from __future__ import annotations

from ryu_apps.intent.address_sets import Blocks
from ryu_apps.state.spans import Span


class Ipv6Blocks(Blocks, frozen=True):
    """It has no `cidrs`, since br0 carries no IPv6. `reach` reports it as an outside range."""

    spans: tuple[Span, ...]
