"""OpenFlow roles. A switch obeys the controller that last became its master, and no other."""

from __future__ import annotations

import struct
from enum import IntEnum

from ryu_apps.openflow.channel import Channel
from ryu_apps.openflow.messages import DISCARD_BUNDLE, HEADER, Message

_ROLE_REQUEST = 24
_BODY = struct.Struct("!I4xQ")


class _Role(IntEnum):
    UNCHANGED = 0
    MASTER = 2
    SLAVE = 3


def generation(channel: Channel) -> int:
    """The highest generation id that the switch has accepted. It refuses lower ones."""
    return _request(channel, _Role.UNCHANGED, 0) or 0


def stand_by(channel: Channel) -> None:
    """Hear of ports, but of no packets."""
    _request(channel, _Role.SLAVE, generation(channel))


def take_over(channel: Channel, generation_id: int) -> bool:
    if _request(channel, _Role.MASTER, generation_id % (1 << 64)) is None:
        return False
    # A bundle that was open when this connection was last demoted is open still.
    channel.ask([DISCARD_BUNDLE])
    return True


def _request(channel: Channel, role: _Role, generation_id: int) -> int | None:
    """The switch's generation id afterwards, or None if it refused."""
    replies = channel.fetch(Message(_ROLE_REQUEST, _BODY.pack(role, generation_id)))
    return _BODY.unpack_from(replies[0], HEADER.size)[1] if replies else None
