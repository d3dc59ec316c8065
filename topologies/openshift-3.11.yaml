# Two nodes of an OpenShift 3.11 cluster, with their subnets and their pods' addresses pinned.
# Try: ryushift trace -f topologies/openshift-3.11.yaml app/client svc/app/backend --port 80
apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
clusterNetworks: [{CIDR: 10.128.0.0/14, hostSubnetLength: 9}]
serviceNetwork: 172.30.0.0/16
pluginName: redhat/openshift-ovs-networkpolicy
---
apiVersion: network.openshift.io/v1
kind: HostSubnet
metadata: {name: node-a}
host: node-a
hostIP: 192.0.2.11
subnet: 10.130.8.0/23
---
apiVersion: network.openshift.io/v1
kind: HostSubnet
metadata: {name: node-b}
host: node-b
hostIP: 192.0.2.12
subnet: 10.130.12.0/23
---
apiVersion: v1
kind: Pod
metadata: {name: client, namespace: app, labels: {app: client}}
spec:
  nodeName: node-a
  containers: [{name: client, ports: [{containerPort: 8080}]}]
status: {podIP: 10.130.9.153}
---
apiVersion: v1
kind: Pod
metadata: {name: backend, namespace: app, labels: {app: backend}}
spec:
  nodeName: node-a
  containers: [{name: backend, ports: [{containerPort: 8080}]}]
status: {podIP: 10.130.9.123}
---
apiVersion: v1
kind: Pod
metadata: {name: neighbour, namespace: app, labels: {app: neighbour}}
spec:
  nodeName: node-a
  containers: [{name: neighbour, ports: [{containerPort: 8080}]}]
status: {podIP: 10.130.9.176}
---
apiVersion: v1
kind: Pod
metadata: {name: remote-1, namespace: app, labels: {app: remote-1}}
spec:
  nodeName: node-b
  containers: [{name: remote-1, ports: [{containerPort: 8080}]}]
status: {podIP: 10.130.13.234}
---
apiVersion: v1
kind: Pod
metadata: {name: remote-2, namespace: app, labels: {app: remote-2}}
spec:
  nodeName: node-b
  containers: [{name: remote-2, ports: [{containerPort: 8080}]}]
status: {podIP: 10.130.13.236}
---
apiVersion: v1
kind: Service
metadata: {name: backend, namespace: app}
spec:
  clusterIP: 172.30.0.44
  selector: {app: backend}
  ports: [{port: 80, targetPort: 8080}]
---
# The Kubernetes API is a Service whose endpoint lies outside the pods' network.
apiVersion: ryushift.io/v1
kind: ExternalHost
metadata: {name: master}
spec: {ip: 192.0.2.10, ports: [8443]}
---
apiVersion: v1
kind: Service
metadata: {name: kubernetes, namespace: default}
spec:
  clusterIP: 172.30.0.1
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: kubernetes, namespace: default}
subsets:
  - addresses: [{ip: 192.0.2.10}]
    ports: [{name: https, port: 8443}]
