"""A gateway router: SNAT on the way out, and a floating address and DNAT on the way in."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

with NewLab(Path(__file__).parents[1] / "topologies/ovn-gateway.yaml") as lab:

    def fetch(source: str, address: str) -> str:
        said = lab.run(source, "curl", "-sm10", address, check=True).stdout.strip()
        print(f"{source} calls {address}: {said}")
        return said

    assert fetch("client", "203.0.113.10") == "outside answers 203.0.113.100"
    assert fetch("web", "203.0.113.10") == "outside answers 203.0.113.101"
    assert fetch("outside", "203.0.113.101") == "web answers 203.0.113.10"
    assert fetch("outside", "203.0.113.102") == "db answers 203.0.113.10"

    [binding] = lab.api.get("/v1/mac-bindings", ip="203.0.113.10", source="learned")["items"]
    print(f"\nThe gateway on {binding['node']} found its next hop by ARP, at {binding['mac']}")
    assert binding["mac"] in lab.run("outside", "ip", "link", "show", "eth0").stdout
