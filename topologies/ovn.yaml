# OVN's classic example: two switches behind one distributed router, and four VMs on two nodes.
#
#   ryushift lab up topologies/ovn.yaml
#   ryushift lab exec vm1 -- ping -c1 192.168.2.92
#   ryushift trace vm1 vm4
#   ryushift lflows router
apiVersion: ryushift.io/v1
kind: LogicalRouter
metadata: {name: router}
spec:
  ports:
    - {switch: ls1, ip: 192.168.1.1, mac: "52:54:00:c1:68:50"}
    - {switch: ls2, ip: 192.168.2.1, mac: "52:54:00:c1:68:60"}
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: ls1}
spec: {subnet: 192.168.1.0/24}
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: ls2}
spec: {subnet: 192.168.2.0/24}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: vm1}
spec: {switch: ls1, node: node-1, ip: 192.168.1.91, mac: "52:54:00:c1:68:70"}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: vm2}
spec: {switch: ls1, node: node-2, ip: 192.168.1.92, mac: "52:54:00:c1:68:72"}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: vm3}
spec: {switch: ls2, node: node-1, ip: 192.168.2.91, mac: "52:54:00:c1:68:71"}
---
apiVersion: ryushift.io/v1
kind: LogicalPort
metadata: {name: vm4}
spec: {switch: ls2, node: node-2, ip: 192.168.2.92, mac: "52:54:00:c1:68:73"}
