"""Checks an app for this exercise: `python check.py APP.py`."""

import os
import signal
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from mininet.topo import Topo

from ryu_apps.lab.launch import NewLab

CLUSTER = Path(__file__).resolve().parents[3] / "topologies/subnet.yaml"
PATIENCE_SECONDS, PAYLOAD = 8, 1000
ENOUGH = 50
"""Frames of the load that show which way it goes."""


class Triangle(Topo):
    def build(self):
        s1, s2, s3 = (self.addSwitch(f"s{number}") for number in (1, 2, 3))
        self.addLink(self.addHost("node-1"), s1, port2=1)
        self.addLink(self.addHost("node-2"), s2, port2=1)
        self.addLink(s1, s2, port1=2, port2=2)
        self.addLink(s1, s3, port1=3, port2=1)
        self.addLink(s2, s3, port1=3, port2=2)


def is_answer(frame):
    """Whether a frame ends in an echo reply of the load, in VXLAN or not."""
    return frame.data.endswith(b"load") and frame.data[-PAYLOAD - 8] == 0


def has_answers(frames):
    """An answer proves both directions."""
    return len(list(islice(filter(is_answer, frames), ENOUGH))) == ENOUGH


def answers_pass(lab, endpoint, device):
    with lab.capture(endpoint, device) as wire:
        return has_answers(wire.frames(PATIENCE_SECONDS))


def fail_over(lab):
    assert answers_pass(lab, "s1", "s1-eth2"), "the load does not take the direct link"
    [controller] = lab.record.processes.values()
    # Both are opened first, since the lab would wait for the frozen controller.
    with lab.capture("red/web") as pod, lab.popen("s2", "sh", stdin=subprocess.PIPE) as s2:
        os.kill(controller, signal.SIGSTOP)
        try:
            s2.communicate("ip link set s2-eth2 down")
            cut = time.time()
            later = (
                one
                for one in pod.frames(PATIENCE_SECONDS)
                if one.seconds + one.microseconds / 1e6 > cut
            )
            assert has_answers(later), "the load stops when the direct link fails"
        finally:
            os.kill(controller, signal.SIGCONT)
    lab.set_link("s1", "s2", up=True)
    assert answers_pass(lab, "s1", "s1-eth2"), "the load does not return to the direct link"


def check(lab):
    """Returns how much of the load was lost."""
    ping = ["ping", "-q", "-i", 0.005, "-s", PAYLOAD, "-p", b"load".hex(), lab.address("red/db")]
    with lab.popen("red/web", *ping) as load:
        try:
            fail_over(lab)
        finally:
            load.send_signal(signal.SIGINT)
        return next(line for line in load.stdout if "transmitted" in line).strip()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with NewLab(CLUSTER, underlay=Triangle(), bare_switches=True, apps=[sys.argv[1]]) as lab:
        print(f"Passed: {check(lab)}")
