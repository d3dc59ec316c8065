"""The controller holds a packet for an unknown MAC, asks by ARP, and learns the answer."""

from ryu_apps.lab.launch import NewLab

PODS = """
apiVersion: v1
kind: Pod
metadata: {name: client, annotations: {ryushift.io/routes: gateway}}
---
apiVersion: v1
kind: Pod
metadata: {name: vm, annotations: {ryushift.io/mac: learn}}
"""

with NewLab(PODS) as lab:
    vm = lab.address("default/vm")

    def learned() -> list[str]:
        return [binding["mac"] for binding in lab.api.get("/v1/mac-bindings", ip=vm)["items"]]

    print("Known before:", learned())
    assert learned() == []

    ping = lab.run("default/client", "ping", "-c1", vm, check=True)
    print("The very first ping:", ping.stdout.splitlines()[1])

    print("Known after:", learned())
    assert learned() == lab.run("default/vm", "cat", "/sys/class/net/eth0/address").stdout.split()
    print(lab.run("node-2", "ovs-ofctl", "-OOpenFlow13", "dump-flows", "br0", "table=66").stdout)
