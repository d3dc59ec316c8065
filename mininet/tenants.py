"""Tenants are closed to each other, until they are joined."""

from pathlib import Path

from mininet.log import setLogLevel

from ryu_apps.lab.launch import NewLab
from ryu_apps.lab.prompt import LabNet

setLogLevel("output")

with NewLab(Path(__file__).parents[1] / "topologies/multitenant.yaml") as lab:
    net = LabNet(lab)  # an ordinary Mininet object
    red, blue = net["red/web"], net["blue/db"]
    net.pingAll()
    assert net.ping([red, blue]) == 100

    print("\nJoining blue to red", flush=True)
    lab.api.join("blue", to="red")
    assert net.ping([red, blue]) == 0
    print(red.cmd(f"curl -s {blue.IP()}:5432"), flush=True)

    print("Isolating blue again", flush=True)
    lab.api.isolate("blue")
    assert net.ping([red, blue]) == 100
