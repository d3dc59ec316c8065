"""Prints other programs' flows through Open vSwitch, which alone knows every action."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from ryu_apps.errors import UnavailableError
from ryu_apps.home import search_path
from ryu_apps.openflow import messages
from ryu_apps.openflow.replies import LiveFlow
from ryu_apps.processes import finish


def flow_lines(flows: Sequence[LiveFlow]) -> list[str]:
    if not flows:
        return []
    if not (ofctl := shutil.which("ovs-ofctl", path=search_path())):
        raise UnavailableError("showing a switch's own flows takes ovs-ofctl beside the controller")
    added = (
        messages.add_encoded(0, 0, 0, messages.oxm_match(flow.match), flow.instructions)
        for flow in flows
    )
    stream = b"".join(message.wire() for message in added)
    done = finish([ofctl, "ofp-parse", "-"], input=stream, capture_output=True)
    printed = [
        line
        for line in done.stdout.decode(errors="replace").splitlines()
        if line.startswith("OFPT_")
    ]
    return [
        f"cookie={flow.cookie:#x}, table={flow.table}, priority={flow.priority}"
        + line.partition("priority=0")[2]
        for flow, line in zip(flows, printed, strict=True)
    ]
