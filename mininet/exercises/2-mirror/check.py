"""The tap must see what red receives, and nothing else."""

import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from checking import exercise, expect

with exercise(__file__) as lab:

    def tap_sees(source, destination, *, arrives=True):
        ends = b"".join(socket.inet_aton(lab.address(end)) for end in (source, destination))
        with lab.capture("monitor/tap") as capture:
            answered = lab.pings(source, destination, timeout=10 if arrives else 0.5)
            assert answered == arrives, f"the mirror must not change what {source} can reach"
            return any(frame.data[26:34] == ends for frame in capture.frames(0.3))

    def outputs():
        flows = lab.api.get("/v1/nodes/node-2/flows")["items"]
        return [one for one in flows if one["owner"].startswith("App") and "output" in one["flow"]]

    expect(lambda: tap_sees("red/a", "red/b"), "the tap sees red's packets")
    assert not tap_sees("blue/a", "blue/b"), "the tap must not see blue's packets"
    assert not tap_sees("blue/a", "red/b", arrives=False), "nor those that policy drops"

    lab.api.delete("/v1/pods/monitor/tap", wait=True)
    expect(lambda: not outputs(), "the copying ends when the tap goes")
    lab.apply(Path(__file__).with_name("cluster.yaml").read_text())
    expect(lambda: tap_sees("red/a", "red/b"), "a new tap sees red's packets")
