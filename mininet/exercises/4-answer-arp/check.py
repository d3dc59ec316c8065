"""Once the VM's MAC is learned, a client must get it without its request reaching the VM."""

import socket
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from checking import exercise, expect

with exercise(__file__) as lab:
    vm, client = lab.address("red/vm"), lab.address("red/client")
    mac = lab.run("red/vm", "cat", "/sys/class/net/eth0/address").stdout.strip()

    def is_request(frame):
        ends = frame[28:32], frame[38:42]
        asks = frame[12:14] == b"\x08\x06" and frame[21] == 1
        return asks and ends == (socket.inet_aton(client), socket.inet_aton(vm))

    def app_answers():
        lab.run("red/client", "ip", "neigh", "flush", "all", check=True)
        with lab.capture("red/vm") as capture:
            answered = lab.pings("red/client", "red/vm")
            asked = any(is_request(frame.data) for frame in capture.frames(0.2))
        return answered and not asked and mac in lab.run("red/client", "ip", "neigh").stdout

    expect(lambda: lab.pings("red/client", "red/vm"), "ARP for an unknown MAC reaches the VM")
    expect(lambda: lab.api.get("/v1/mac-bindings", ip=vm)["items"], "put_arp learns the MAC")
    expect(app_answers, "the client gets the MAC, though its request does not reach the VM")
