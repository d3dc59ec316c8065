"""Prints other programs' flows through Open vSwitch, which alone knows every action."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence

from ryu_apps.errors import UnavailableError
from ryu_apps.home import search_path
from ryu_apps.openflow import messages
from ryu_apps.openflow.messages import Message
from ryu_apps.openflow.replies import LiveFlow
from ryu_apps.processes import finish


def flow_lines(flows: Sequence[LiveFlow]) -> list[str]:
    added = [
        messages.add_encoded(0, 0, 0, messages.oxm_match(flow.match), flow.instructions)
        for flow in flows
    ]
    return [
        f"cookie={flow.cookie:#x}, table={flow.table}, priority={flow.priority}"
        + text.partition("priority=0")[2]
        for flow, text in zip(flows, _printed(added), strict=True)
    ]


def definition_lines(added: Sequence[Message]) -> list[str]:
    """The groups or meters that these messages add."""
    return [text.partition("ADD ")[2] for text in _printed(added)]


def _printed(sent: Sequence[Message]) -> list[str]:
    """Each message on one line."""
    if not sent:
        return []
    if not (ofctl := shutil.which("ovs-ofctl", path=search_path())):
        raise UnavailableError("showing a switch's own flows takes ovs-ofctl beside the controller")
    stream = b"".join(message.wire() for message in sent)
    done = finish([ofctl, "ofp-parse", "-"], input=stream, capture_output=True)
    texts = re.split(r"^OFPT_", done.stdout.decode(errors="replace"), flags=re.MULTILINE)[1:]
    return [" ".join(text.split()) for text in texts]
