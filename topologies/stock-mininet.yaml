# For Mininet as it comes, with none of ryushift's lab. In two terminals:
#
#   RYUSHIFT_TOPOLOGY=topologies/stock-mininet.yaml ryu-manager ryu_apps.controller
#   sudo mn --topo single,3 --switch ovs,datapath=user,protocols=OpenFlow13 \
#       --controller remote --ipbase 10.128.0.2/14
#
# h1 and h2 are one tenant and reach each other; h3 is another. Mininet picks MACs at random,
# so the controller learns them.
apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: {name: default}
pluginName: redhat/openshift-ovs-multitenant
---
apiVersion: network.openshift.io/v1
kind: HostSubnet
metadata: {name: s1}
subnet: 10.128.0.0/23
---
apiVersion: v1
kind: Pod
metadata:
  name: h1
  namespace: red
  annotations: {ryushift.io/port: s1-eth1, ryushift.io/mac: learn}
spec: {nodeName: s1}
status: {podIP: 10.128.0.2}
---
apiVersion: v1
kind: Pod
metadata:
  name: h2
  namespace: red
  annotations: {ryushift.io/port: s1-eth2, ryushift.io/mac: learn}
spec: {nodeName: s1}
status: {podIP: 10.128.0.3}
---
apiVersion: v1
kind: Pod
metadata:
  name: h3
  namespace: blue
  annotations: {ryushift.io/port: s1-eth3, ryushift.io/mac: learn}
spec: {nodeName: s1}
status: {podIP: 10.128.0.4}
