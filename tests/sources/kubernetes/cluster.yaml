# A small live cluster, with an object of each kind that flows depend on.
kind: ClusterNetwork
metadata: {name: default}
clusterNetworks: [{CIDR: 10.128.0.0/14, hostSubnetLength: 9}]
serviceNetwork: 172.30.0.0/16
pluginName: redhat/openshift-ovs-networkpolicy
---
kind: Node
metadata: {name: one, labels: {k8s.ovn.org/egress-assignable: ""}}
status: {addresses: [{type: InternalIP, address: 192.168.7.1}]}
---
kind: Node
metadata: {name: two}
spec: {podCIDR: 10.128.2.0/23}
status: {addresses: [{type: InternalIP, address: 192.168.7.2}]}
---
{kind: HostSubnet, metadata: {name: one}, host: one, hostIP: 192.168.7.1, subnet: 10.128.0.0/23}
---
{kind: Namespace, metadata: {name: red, labels: {team: red}}}
---
{kind: Namespace, metadata: {name: blue}}
---
{kind: Namespace, metadata: {name: green, labels: {team: green, k8s.ovn.org/primary-user-defined-network: ""}}}
---
{kind: Namespace, metadata: {name: grey, labels: {k8s.ovn.org/primary-user-defined-network: ""}}}
---
{kind: NetNamespace, metadata: {name: red}, netname: red, netid: 77}
---
kind: Pod
metadata: {name: web, namespace: red, labels: {app: web}}
spec:
  nodeName: one
  containers: [{name: main, ports: [{name: http, containerPort: 8080, hostPort: 8081}]}]
status: {phase: Running, podIP: 10.128.0.2, conditions: [{type: Ready, status: "True"}]}
---
kind: Pod
metadata: {name: probe, namespace: red}
spec: {nodeName: two, hostNetwork: true, containers: [{name: main}]}
status: {phase: Running, podIP: 192.168.7.2}
---
kind: Pod
metadata: {name: db, namespace: blue, labels: {app: db}}
spec: {nodeName: two, containers: [{name: main}]}
status: {phase: Running, podIP: 10.128.2.2}
---
kind: Deployment
metadata: {name: web, namespace: red}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main}]}}
---
kind: Service
metadata: {name: web, namespace: red}
spec:
  type: NodePort
  clusterIP: 172.30.0.7
  selector: {app: web}
  externalIPs: [198.51.100.7]
  ports: [{port: 80, targetPort: http, nodePort: 30080}]
---
kind: Service
metadata: {name: legacy, namespace: red}
spec: {clusterIP: 172.30.0.8, ports: [{name: sql, port: 5432}]}
---
kind: EndpointSlice
metadata: {name: legacy, namespace: red, labels: {kubernetes.io/service-name: legacy}}
addressType: IPv4
endpoints: [{addresses: [198.51.100.9]}]
ports: [{name: sql, port: 5432}]
---
kind: Ingress
metadata: {name: web, namespace: red}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
---
kind: NetworkPolicy
metadata: {name: web, namespace: red}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress]
  ingress:
  - from: [{namespaceSelector: {}}, {ipBlock: {cidr: 198.51.100.0/24, except: [198.51.100.0/28]}}]
    ports: [{port: http}, {protocol: UDP, port: 50, endPort: 60}]
---
kind: EgressNetworkPolicy
metadata: {name: default, namespace: red}
spec: {egress: [{type: Allow, to: {dnsName: example.org}}, {type: Deny, to: {cidrSelector: 0.0.0.0/0}}]}
---
kind: EgressFirewall
metadata: {name: default, namespace: blue}
spec: {egress: [{type: Deny, to: {cidrSelector: 203.0.113.0/24}, ports: [{protocol: TCP, port: 25}]}]}
---
kind: EgressIP
metadata: {name: red}
spec: {egressIPs: [192.168.7.100], namespaceSelector: {matchLabels: {team: red}}}
---
kind: AdminNetworkPolicy
metadata: {name: first}
spec:
  priority: 5
  subject: {namespaces: {matchLabels: {team: red}}}
  ingress: [{action: Pass, from: [{namespaces: {}}], ports: [{portNumber: {protocol: TCP, port: 80}}]}]
  egress: [{action: Deny, to: [{networks: [203.0.113.0/24]}]}]
---
kind: BaselineAdminNetworkPolicy
metadata: {name: default}
spec:
  subject: {pods: {namespaceSelector: {}, podSelector: {matchLabels: {app: db}}}}
  ingress: [{action: Deny, from: [{namespaces: {}}]}]
---
kind: ClusterNetworkPolicy
metadata: {name: second}
spec:
  tier: Admin
  priority: 7
  subject: {namespaces: {}}
  egress: [{action: Accept, to: [{nodes: {}}]}]
---
kind: UserDefinedNetwork
metadata: {name: own, namespace: grey}
spec: {topology: Layer2, layer2: {role: Primary, subnets: [10.200.0.0/16]}}
---
kind: ClusterUserDefinedNetwork
metadata: {name: shared}
spec:
  namespaceSelector: {matchLabels: {team: green}}
  network: {topology: Layer2, layer2: {role: Primary, subnets: [10.201.0.0/16]}}
