"""Multicast is off until a namespace asks for it, and never leaves its tenant."""

import sys
from pathlib import Path

from ryu_apps.lab.launch import NewLab

ENABLE = """
apiVersion: network.openshift.io/v1
kind: NetNamespace
metadata:
  name: red
  annotations: {netnamespace.network.openshift.io/multicast-enabled: "true"}
"""

# Joins a group, and tells each sender that it has heard.
LISTEN = """
from socket import *
s = socket(type=SOCK_DGRAM)
s.bind(("", 5000))
s.setsockopt(IPPROTO_IP, IP_ADD_MEMBERSHIP, inet_aton("239.1.1.1") + bytes(4))
print("joined", flush=True)
while True:
    s.sendto(b"heard", s.recvfrom(99)[1])
"""

ASK = """
from socket import *
s = socket(type=SOCK_DGRAM)
s.sendto(b"anyone?", ("239.1.1.1", 5000))
s.settimeout(1)
while True:
    print(s.recvfrom(99)[1][0])
"""

with NewLab(Path(__file__).parents[1] / "topologies/multitenant.yaml") as lab:
    members = {lab.address(pod): pod for pod in ("red/db", "blue/web", "default/router")}
    listeners = [lab.popen(pod, sys.executable, "-c", LISTEN) for pod in members.values()]
    assert all(listener.stdout.readline() == "joined\n" for listener in listeners)

    def heard_by() -> list[str]:
        pods = [members[ip] for ip in lab.run("red/web", sys.executable, "-c", ASK).stdout.split()]
        print("red/web is heard by", ", ".join(pods) or "nobody")
        return pods

    assert heard_by() == []
    print("Enabling multicast for red")
    lab.apply(ENABLE)
    assert heard_by() == ["red/db"]
