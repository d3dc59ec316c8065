apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-multitenant
---
{apiVersion: v1, kind: Node, metadata: {name: node-1}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2}}
---
{apiVersion: network.openshift.io/v1, kind: NetNamespace, metadata: {name: red}, netname: red, netid: 10}
---
{apiVersion: network.openshift.io/v1, kind: NetNamespace, metadata: {name: blue}, netname: blue, netid: 26}
---
apiVersion: v1
kind: Pod
metadata:
  {namespace: red, name: web, labels: {app: web}, annotations: {ryushift.io/port: red-web}}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {namespace: red, name: vm, annotations: {ryushift.io/mac: learn, ryushift.io/port: red-vm}}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {namespace: blue, name: db}
spec: {nodeName: node-2}
---
apiVersion: v1
kind: Service
metadata: {namespace: red, name: web}
spec: {type: NodePort, clusterIP: 172.30.0.10, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: blue, name: outside}
spec: {ports: [{port: 443}]}
---
apiVersion: v1
kind: Endpoints
metadata: {namespace: blue, name: outside}
subsets: [{addresses: [{ip: 203.0.113.7}], ports: [{port: 8443}]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {namespace: blue, name: closed}
spec: {podSelector: {matchExpressions: [{key: app, operator: In, values: [db, cache]}]}}
---
apiVersion: network.openshift.io/v1
kind: EgressNetworkPolicy
metadata: {namespace: blue, name: default}
spec: {egress: [{type: Deny, to: {cidrSelector: 198.51.100.0/24}}]}
---
{apiVersion: ryushift.io/v1, kind: ExternalHost, metadata: {name: partner}, spec: {ip: 203.0.113.7}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: red, name: idle}
spec: {replicas: 0, template: {metadata: {labels: {app: idle}}, spec: {}}}
