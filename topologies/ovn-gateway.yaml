# A gateway router on node-2 joins a private switch to the physical network. Every VM leaves as the
# gateway's address (SNAT), `web` has a floating address of its own, and `db` is reached by DNAT.
#
#   ryushift lab up topologies/ovn-gateway.yaml
#   ryushift lab exec client -- ping -c1 203.0.113.10
#   ryushift lab exec outside -- ping -c1 203.0.113.101
#   ryushift lflows gateway
apiVersion: ryushift.io/v1
kind: ExternalHost
metadata: {name: outside}
spec: {ip: 203.0.113.10}
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: public}
spec: {subnet: 203.0.113.0/24, external: true}
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: private}
spec: {subnet: 10.0.0.0/24}
---
apiVersion: ryushift.io/v1
kind: LogicalRouter
metadata: {name: gateway}
spec:
  node: node-2
  ports:
    - {switch: private}
    - {switch: public, ip: 203.0.113.100}
  nat:
    - {type: snat, logicalIP: 10.0.0.0/24, externalIP: 203.0.113.100}
    - {type: floating, logicalIP: 10.0.0.11, externalIP: 203.0.113.101}
    - {type: dnat, logicalIP: 10.0.0.12, externalIP: 203.0.113.102}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: client}
spec: {switch: private, node: node-1, ip: 10.0.0.10}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: web}
spec: {switch: private, node: node-1, ip: 10.0.0.11}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: db}
spec: {switch: private, node: node-2, ip: 10.0.0.12}
