"""The way out: masquerade, an egress IP, and a firewall that knows DNS names."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

FIREWALL = """
apiVersion: network.openshift.io/v1
kind: EgressNetworkPolicy
metadata: {name: default, namespace: monitoring}
spec:
  egress:
    - {type: Deny, to: {dnsName: pay.example.com}}
"""

with NewLab(Path(__file__).parents[1] / "topologies/shop.yaml") as lab:

    def seen_as(pod: str, host: str, port: int) -> str:
        caller = lab.probe(pod, host, port=port).caller
        print(f"{host} sees {pod} as {caller}" if caller else f"{pod} cannot reach {host}")
        return caller

    assert seen_as("monitoring/grafana-0", "payments", 443) == lab.address("node-1")
    assert seen_as("shop/api-0", "payments", 443) == "192.0.2.100"

    print("\nDenying pay.example.com to monitoring")
    lab.apply(FIREWALL)
    assert not seen_as("monitoring/grafana-0", "payments", 443)
    assert seen_as("monitoring/grafana-0", "customer", 80)
