apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-multitenant
---
apiVersion: v1
kind: Pod
metadata: {name: vm, namespace: red, annotations: {ryushift.io/mac: learn}}
spec: {nodeName: node-1}
---
apiVersion: v1
kind: Pod
metadata: {name: client, namespace: red}
spec: {nodeName: node-2}
