"""Both tenants send 1,000 datagrams a second. Of noisy's, about 100 a second may arrive."""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from checking import exercise, expect

SENT, RATE, MARK = 1000, 100, "exercise-3"
SENDER = f"""
import socket, sys, time
sender = socket.socket(type=socket.SOCK_DGRAM)
for _ in range({SENT}):
    sender.sendto(b"{MARK}", (sys.argv[1], 9))
    time.sleep(0.001)
"""

with exercise(__file__) as lab:

    def send(tenant):
        """How many datagrams arrive, and in how many seconds."""
        sender, receiver = f"{tenant}/a", f"{tenant}/b"
        expect(lambda: lab.pings(sender, receiver), f"{tenant} can ping")
        with lab.capture(receiver) as capture:
            began = time.monotonic()
            lab.run(sender, sys.executable, "-c", SENDER, lab.address(receiver), check=True)
            seconds = time.monotonic() - began
            frames = (frame.data for frame in capture.frames(0.5))
            arrived = sum(data[23] == 17 and MARK.encode() in data for data in frames)
        print(f"{tenant}: {arrived} of {SENT} datagrams arrived in {seconds:.1f} s")
        return arrived, seconds

    def has_meter():
        return any(
            "meter:" in one["flow"] for one in lab.api.get("/v1/nodes/node-1/flows")["items"]
        )

    expect(has_meter, "node-1 has a flow with a meter")
    arrived, _ = send("quiet")
    assert arrived > 0.9 * SENT, "quiet must not be limited"
    arrived, seconds = send("noisy")
    # A meter starts with a second's worth in its bucket.
    assert arrived <= min(RATE * (seconds + 1.5), 0.9 * SENT), "noisy must be limited"
    assert arrived >= RATE * 0.8, f"noisy must still get its {RATE} packets a second"
