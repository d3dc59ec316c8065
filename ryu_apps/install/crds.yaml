# OpenShift SDN's three kinds. The controller checks what these schemas cannot.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusternetworks.network.openshift.io}
spec:
  group: network.openshift.io
  scope: Cluster
  names: {kind: ClusterNetwork, plural: clusternetworks, singular: clusternetwork}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Pods, type: string, jsonPath: ".clusterNetworks[*].CIDR"}
    - {name: Services, type: string, jsonPath: .serviceNetwork}
    - {name: Plugin, type: string, jsonPath: .pluginName}
    schema:
      openAPIV3Schema:
        description: The cluster's address ranges, and how its tenants are kept apart.
        type: object
        properties:
          metadata:
            type: object
            properties:
              name: {type: string, pattern: ^default$}
          clusterNetworks:
            description: The ranges of pods' addresses.
            type: array
            items:
              type: object
              required: [CIDR]
              properties:
                CIDR: {type: string}
                hostSubnetLength:
                  description: The number of host bits in each node's subnet.
                  type: integer
          serviceNetwork: {type: string, description: The range of Services' addresses.}
          pluginName:
            description: One of redhat/openshift-ovs-networkpolicy, -multitenant and -subnet.
            type: string
          vxlanPort: {type: integer}
          network: {type: string, description: The older form of one range of clusterNetworks.}
          hostsubnetlength: {type: integer, description: Goes with network.}
          mtu: {type: integer, description: Has no effect.}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: hostsubnets.network.openshift.io}
spec:
  group: network.openshift.io
  scope: Cluster
  names: {kind: HostSubnet, plural: hostsubnets, singular: hostsubnet}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Host IP, type: string, jsonPath: .hostIP}
    - {name: Subnet, type: string, jsonPath: .subnet}
    - {name: Egress IPs, type: string, jsonPath: .egressIPs}
    schema:
      openAPIV3Schema:
        description: A node's address, and the subnet of its pods. The controller makes it.
        type: object
        properties:
          host: {type: string}
          hostIP: {type: string}
          subnet: {type: string}
          egressIPs:
            description: The egress IPs that the node holds.
            type: array
            items: {type: string}
          egressCIDRs:
            description: The ranges from which the controller gives the node egress IPs.
            type: array
            items: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: netnamespaces.network.openshift.io}
spec:
  group: network.openshift.io
  scope: Cluster
  names: {kind: NetNamespace, plural: netnamespaces, singular: netnamespace}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: VNID, type: integer, jsonPath: .netid}
    - {name: Egress IPs, type: string, jsonPath: .egressIPs}
    schema:
      openAPIV3Schema:
        description: A namespace's VNID. The controller makes it.
        type: object
        properties:
          netname: {type: string}
          netid:
            description: In multitenant mode, pods reach those with the same VNID or with 0.
            type: integer
            minimum: 0
            maximum: 16777215
          egressIPs:
            description: The addresses with which the namespace's traffic leaves the cluster.
            type: array
            items: {type: string}
