"""The shop's front end cannot reach its database, until a policy says so."""

from pathlib import Path

from ryu_apps.lab.launch import NewLab

SHORT_CUT = """
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: short-cut, namespace: shop}
spec:
  podSelector: {matchExpressions: [{key: app, operator: In, values: [frontend, db]}]}
  egress: [{to: [{podSelector: {matchLabels: {app: db}}}], ports: [{port: postgres}]}]
  ingress: [{from: [{podSelector: {matchLabels: {app: frontend}}}], ports: [{port: postgres}]}]
"""

with NewLab(Path(__file__).parents[1] / "topologies/shop.yaml") as lab:

    def reaches_db(pod: str) -> bool:
        trace = lab.api.get("/v1/trace", from_=pod, to="shop/db-0", protocol="tcp", port=5432)
        connected = lab.connects(pod, "shop/db-0", port=5432)
        print(f"{pod} {'connects' if connected else 'times out'}: {trace['reason']}")
        return connected

    assert reaches_db("shop/api-0")
    assert not reaches_db("shop/frontend-0")

    print("\nApplying the policy short-cut")
    lab.apply(SHORT_CUT)
    assert reaches_db("shop/frontend-0")
