apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-multitenant
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: noisy}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: noisy}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: a, namespace: quiet}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: b, namespace: quiet}
spec: {nodeName: node-1}
