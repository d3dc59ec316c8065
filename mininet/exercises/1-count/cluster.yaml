apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-multitenant
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: red}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: red}
spec: {nodeName: node-2}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: blue}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: blue}
spec: {nodeName: node-1}
