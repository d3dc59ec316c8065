# Two tenants with the same addresses, who never see each other. Red's web servers sit behind a
# load balancer and take only HTTP; blue has no ACL, so all of its ports are open to each other.
#
#   ryushift lab up topologies/ovn-tenants.yaml
#   ryushift trace red-client 10.0.0.100 --port 80
#   ryushift trace red-client red-web-1 --port 22
#   ryushift trace blue-client 10.0.0.11 --port 22
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: red}
spec: {subnet: 10.0.0.0/24}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: red-client}
spec: {switch: red, node: node-1, ip: 10.0.0.10}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: red-web-1}
spec: {switch: red, node: node-2, ip: 10.0.0.11}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: red-web-2}
spec: {switch: red, node: node-1, ip: 10.0.0.12}
---
apiVersion: ryushift.io/v1
kind: PortGroup
metadata: {name: red-web}
spec: {ports: [red-web-1, red-web-2]}
---
apiVersion: ryushift.io/v1
kind: ACL
metadata: {name: red-web-http}
spec:
  portGroup: red-web
  direction: to-lport
  priority: 1000
  action: allow
  match: {protocol: TCP, ports: [{port: 80}]}
---
apiVersion: ryushift.io/v1
kind: ACL
metadata: {name: red-web-closed}
spec: {portGroup: red-web, direction: to-lport, priority: 0, action: drop}
---
apiVersion: ryushift.io/v1
kind: LoadBalancer
metadata: {name: red-web}
spec:
  switches: [red]
  vip: 10.0.0.100
  port: 80
  backends: [{ip: 10.0.0.11}, {ip: 10.0.0.12}]
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: blue}
spec: {subnet: 10.0.0.0/24}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: blue-client}
spec: {switch: blue, node: node-1, ip: 10.0.0.10}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: blue-web}
spec: {switch: blue, node: node-2, ip: 10.0.0.11}
