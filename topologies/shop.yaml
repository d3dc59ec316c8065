# A shop on three nodes, closed by default:
#
#   customer -> frontend -> api -> db          prometheus scrapes every shop pod
#                            \--> payments     (outside, which sees the shop's egress IP)
apiVersion: v1
kind: List
items:
  - apiVersion: network.openshift.io/v1
    kind: HostSubnet
    metadata: {name: node-1}
    hostIP: 192.0.2.1
  - apiVersion: network.openshift.io/v1
    kind: HostSubnet
    metadata: {name: node-2}
    hostIP: 192.0.2.2
  - apiVersion: network.openshift.io/v1
    kind: HostSubnet
    metadata: {name: node-3}
    hostIP: 192.0.2.3
    egressIPs: [192.0.2.100]
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: monitoring, labels: {team: sre}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: frontend, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: frontend}}
  template:
    metadata: {labels: {app: frontend}}
    spec:
      containers:
        - name: frontend
          ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9100}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - name: api
          ports: [{name: http, containerPort: 8000}, {name: metrics, containerPort: 9100}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - name: db
          ports: [{name: postgres, containerPort: 5432}, {name: metrics, containerPort: 9100}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: prometheus
  namespace: monitoring # which has no policies, to show an open namespace beside a closed one
  annotations: {lint.ryushift.io/ignore: "no-ingress-policy, no-egress-policy"}
spec:
  replicas: 2
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      containers:
        - name: prometheus
          ports: [{name: http, containerPort: 9090}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: grafana
  namespace: monitoring
  annotations: {lint.ryushift.io/ignore: "no-ingress-policy, no-egress-policy"}
spec:
  replicas: 1
  selector: {matchLabels: {app: grafana}}
  template:
    metadata: {labels: {app: grafana}}
    spec:
      containers:
        - name: grafana
          ports: [{name: http, containerPort: 3000}]
---
apiVersion: v1
kind: Service
metadata: {name: frontend, namespace: shop}
spec:
  type: NodePort
  externalTrafficPolicy: Local # so that policy sees the customer, and not a node
  selector: {app: frontend}
  ports: [{port: 80, targetPort: http, nodePort: 30080}]
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec:
  selector: {app: api}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus, namespace: monitoring}
spec:
  selector: {app: prometheus}
  ports: [{port: 9090}]
---
apiVersion: ryushift.io/v1
kind: ExternalHost
metadata: {name: customer}
spec: {ip: 198.51.100.7}
---
apiVersion: ryushift.io/v1
kind: ExternalHost
metadata: {name: payments}
spec: {ip: 203.0.113.10, ports: [443], dnsNames: [pay.example.com]}
---
apiVersion: network.openshift.io/v1
kind: NetNamespace
metadata: {name: shop}
egressIPs: [192.0.2.100]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny, namespace: shop}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: dns, namespace: shop}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: frontend, namespace: shop}
spec:
  podSelector: {matchLabels: {app: frontend}}
  ingress:
    - from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.128.0.0/14]}}]
      ports: [{port: http}]
  egress:
    - to: [{podSelector: {matchLabels: {app: api}}}]
      ports: [{port: http}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: api, namespace: shop}
spec:
  podSelector: {matchLabels: {app: api}}
  ingress:
    - from: [{podSelector: {matchLabels: {app: frontend}}}]
      ports: [{port: http}]
  egress:
    - to: [{podSelector: {matchLabels: {app: db}}}]
      ports: [{port: postgres}]
    - to: [{ipBlock: {cidr: 203.0.113.0/24}}]
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db, namespace: shop}
spec:
  podSelector: {matchLabels: {app: db}}
  ingress:
    - from: [{podSelector: {matchExpressions: [{key: app, operator: In, values: [api, db]}]}}]
      ports: [{port: postgres}]
  egress:
    - to: [{podSelector: {matchLabels: {app: db}}}]
      ports: [{port: postgres}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: metrics, namespace: shop}
spec:
  podSelector: {}
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {team: sre}}
          podSelector: {matchLabels: {app: prometheus}}
      ports: [{port: metrics}]
