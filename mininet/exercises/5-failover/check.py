"""A stream of pings must go on when the direct link fails, while the controller is frozen."""

import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from checking import PATIENCE_SECONDS, exercise

PAYLOAD, ENOUGH = 1000, 50
LOAD = ["ping", "-q", "-i", 0.005, "-s", PAYLOAD, "-p", b"load".hex()]


def answers(wire, since=0):
    """Whether enough echo replies, bare or in VXLAN, pass. A reply proves both directions."""
    replies = (
        frame
        for frame in wire.frames(PATIENCE_SECONDS)
        if frame.data.endswith(b"load")
        and frame.data[-PAYLOAD - 8] == 0  # ICMP's type
        and frame.seconds + frame.microseconds / 1e6 > since
    )
    return len(list(islice(replies, ENOUGH))) == ENOUGH


def takes_direct_link(lab):
    with lab.capture("s1", "s1-eth2") as wire:
        return answers(wire)


def survives_failure(lab):
    [controller] = lab.record.processes.values()
    # Both are opened first, since the lab would wait for the frozen controller.
    with lab.capture("red/a") as pod, lab.popen("s2", "sh", stdin=subprocess.PIPE) as s2:
        os.kill(controller, signal.SIGSTOP)
        try:
            s2.communicate("ip link set s2-eth2 down")
            return answers(pod, since=time.time())
        finally:
            os.kill(controller, signal.SIGCONT)


with (
    exercise(__file__, underlay=Path(__file__).with_name("triangle.py"), bare_switches=True) as lab,
    lab.popen("red/a", *LOAD, lab.address("red/b")) as load,
):
    try:
        assert takes_direct_link(lab), "the load must take the direct link"
        assert survives_failure(lab), "the load must go on when the direct link fails"
        lab.set_link("s1", "s2", up=True)
        assert takes_direct_link(lab), "the load must return to the direct link"
    finally:
        load.send_signal(signal.SIGINT)
    print(next(line for line in load.stdout if "transmitted" in line), end="")
