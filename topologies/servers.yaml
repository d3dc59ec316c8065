# A small cloud: two tenants' networks, and three nodes to boot servers on.
#
#   ryushift lab up topologies/servers.yaml
#   (umask 077; ryushift clouds > clouds.yaml); export OS_CLOUD=ryushift
#   openstack server create --wait --flavor m1.tiny --image namespace --network red web
#   ryushift lab exec web -- ping -c1 10.1.0.10
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: node-1}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-2}}
  - {apiVersion: v1, kind: Node, metadata: {name: node-3}}
---
# The other nodes offer what the real machine has. This one plays a two-socket host with a GPU.
apiVersion: ryushift.io/v1
kind: ComputeNode
metadata: {name: node-3}
spec:
  cells:
    - {cpus: 0-7, threads: 2, memory: 8192, socket: 0}
    - {cpus: 8-15, threads: 2, memory: 8192, socket: 1, hugePages: [{size: 2048, count: 1024}]}
  dedicatedCpus: 2-7,10-15
  devices: [{address: "0000:af:00.0", alias: gpu, cell: 1}]
---
apiVersion: ryushift.io/v1
kind: Flavor
metadata: {name: pinned}
spec:
  vcpus: 1
  ram: 256
  extraSpecs: {"hw:cpu_policy": dedicated}
---
apiVersion: ryushift.io/v1
kind: Flavor
metadata: {name: gpu}
spec:
  vcpus: 4
  ram: 1024
  extraSpecs:
    hw:cpu_policy: dedicated
    hw:mem_page_size: 2MB
    hw:pci_numa_affinity_policy: required
    pci_passthrough:alias: gpu:1
---
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: red}
spec: {subnet: 10.1.0.0/24}
---
# The same addresses as red's, and no way to them.
apiVersion: ryushift.io/v1
kind: LogicalSwitch
metadata: {name: blue}
spec: {subnet: 10.1.0.0/24}
---
# A server can be declared, too. It boots when the lab's nodes are up.
apiVersion: ryushift.io/v1
kind: Server
metadata: {name: db}
spec:
  image: namespace
  networks: [{switch: red, ip: 10.1.0.10}]
