"""Between nodes, a tenant's VNID travels as the VXLAN tunnel id. See it on the wire."""

import sys
from pathlib import Path

from ryu_apps.lab.launch import NewLab

# Prints the first VXLAN header that arrives with IPv4 inside. With root, tcpdump does as well.
CAPTURE = """
from socket import *
wire = socket(AF_PACKET, SOCK_RAW)
wire.bind(("eth0", 0x0003))
while (frame := wire.recv(99))[36:38] != (4789).to_bytes(2, "big") or frame[62:64] != b"\\x08\\0":
    pass
print(frame[42:50].hex(" "))
"""

with NewLab(Path(__file__).parents[1] / "topologies/multitenant.yaml") as lab:
    for tenant in ("red", "blue"):
        capture = lab.popen("node-2", sys.executable, "-c", CAPTURE)
        while capture.poll() is None:
            assert lab.pings(f"{tenant}/web", f"{tenant}/db")
        header = bytes.fromhex(capture.communicate()[0])
        tunnel_id = int.from_bytes(header[4:7], "big")
        [found] = lab.api.get("/v1/vnids", namespace=tenant)["items"]
        print(f"{tenant} has VNID {found['vnid']}; the header {header.hex(' ')} says {tunnel_id}")
        assert tunnel_id == found["vnid"]
