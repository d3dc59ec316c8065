# A flat network: every pod reaches every other, whatever its namespace.
apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-subnet
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: red, labels: {app: web}}
spec:
  nodeName: node-1
  containers: [{name: web, ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: red, labels: {app: db}}
spec:
  nodeName: node-2
  containers: [{name: db, ports: [{containerPort: 5432}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: blue, labels: {app: web}}
spec:
  nodeName: node-1
  containers: [{name: web, ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: db, namespace: blue, labels: {app: db}}
spec:
  nodeName: node-2
  containers: [{name: db, ports: [{containerPort: 5432}]}]
