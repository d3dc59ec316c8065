"""ACLs drop, reject and allow by priority, and a tenant with the same addresses is untouched."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

SSH = """
apiVersion: ryushift.io/v1
kind: ACL
metadata: {name: red-web-ssh}
spec:
  portGroup: red-web
  direction: to-lport
  priority: 2000
  action: %s
  match: {protocol: TCP, ports: [{port: 22}]}
"""

with NewLab(Path(__file__).parents[1] / "topologies/ovn-tenants.yaml") as lab:

    def call(source: str, destination: str, port: int) -> str:
        outcome = lab.probe(source, destination, port=port).outcome
        print(f"{source} to {destination} ({lab.address(destination)}), port {port}: {outcome}")
        return outcome

    assert call("red-client", "red-web-1", 80) == "answered"
    assert call("red-client", "red-web-1", 22) == "silent"
    assert call("blue-client", "blue-web", 22) == "answered"

    print("\nThe ACLs are stateful, so replies pass the one that drops everything")
    assert call("red-web-1", "red-client", 22) == "answered"

    for action, outcome in (("reject", "refused"), ("allow", "answered")):
        print(f"\nApplying an ACL to {action} port 22")
        lab.apply(SSH % action)
        assert call("red-client", "red-web-1", 22) == outcome
