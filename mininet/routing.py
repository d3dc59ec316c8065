"""A distributed router: one hop in traceroute, taken on the sender's node, before the tunnel."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

GENEVE_PORT = (6081).to_bytes(2, "big")

with NewLab(Path(__file__).parents[1] / "topologies/ovn.yaml") as lab:

    def hops(source: str, destination: str) -> list[str]:
        address = lab.address(destination)
        said = lab.run(source, "traceroute", "-n", "-q1", "-N1", address, check=True).stdout
        print(f"From {source}, {said}")
        return [line.split()[1] for line in said.splitlines()[1:]]

    assert hops("vm1", "vm2") == ["192.168.1.92"]
    assert hops("vm1", "vm4") == ["192.168.1.1", "192.168.2.92"]

    with lab.capture("node-2") as underlay:
        assert lab.connects("vm1", "vm4", port=80, timeout=5)
        frame = next(one.data for one in underlay.frames(5) if b"GET /" in one.data)
    vni, outport = int.from_bytes(frame[46:49], "big"), int.from_bytes(frame[56:58], "big")
    print(f"vm1 is on ls1, yet its packet crosses with VNI {vni} and output port {outport}:")
    print("it has been routed already, and those are the keys of ls2 and vm4.")
    assert frame[36:38] == GENEVE_PORT
    assert vni == lab.api.get("/v1/logicalswitches/ls2")["status"]["key"]
    assert outport == lab.api.get("/v1/logicalports/vm4")["status"]["key"]
