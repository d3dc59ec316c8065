apiVersion: v1
kind: Namespace
metadata:
  name: ryushift
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: ryushift-controller, namespace: ryushift}
---
# `manifests.py` adds the rules for the kinds that are only listed and watched.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ryushift-controller}
rules:
- {apiGroups: [network.openshift.io], resources: [clusternetworks], verbs: [create]}
- apiGroups: [network.openshift.io]
  resources: [hostsubnets, netnamespaces]
  verbs: [create, patch, update]
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ryushift-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ryushift-controller}
subjects: [{kind: ServiceAccount, name: ryushift-controller, namespace: ryushift}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ryushift-controller, namespace: ryushift}
rules:
- {apiGroups: [""], resources: [secrets], resourceNames: [ryushift], verbs: [get, update]}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [ryushift]
  verbs: [get, update]
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ryushift-controller, namespace: ryushift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ryushift-controller}
subjects: [{kind: ServiceAccount, name: ryushift-controller, namespace: ryushift}]
---
# The first controller fills it in, with a certificate authority and a token.
apiVersion: v1
kind: Secret
metadata: {name: ryushift, namespace: ryushift}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: ryushift, namespace: ryushift}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ryushift-controller, namespace: ryushift}
spec:
  replicas: 2
  # Its ports are the node's, so a new pod needs an old one to go first.
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {app: ryushift-controller}}
  template:
    metadata: {labels: {app: ryushift-controller}}
    spec:
      serviceAccountName: ryushift-controller
      hostNetwork: true
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      # No node is ready until it has a network.
      tolerations:
      - {key: node.kubernetes.io/not-ready, operator: Exists}
      - {key: node.kubernetes.io/network-unavailable, operator: Exists}
      - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      containers:
      - name: controller
        image: ryushift
        imagePullPolicy: IfNotPresent
        command:
        - ryushift
        - controller
        - --in-cluster
        - --wsapi-host=$(HOST_IP)
        - --wsapi-port=9653
        - --ofp-listen-host=$(HOST_IP)
        - --ofp-ssl-listen-port=6653
        env:
        - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        - {name: RYUSHIFT_HOME, value: /tmp/ryushift}
        ports:
        - {name: rest, containerPort: 9653}
        - {name: openflow, containerPort: 6653}
        readinessProbe: {tcpSocket: {port: rest}, periodSeconds: 2}
        resources: {requests: {cpu: 100m, memory: 200Mi}}
        securityContext:
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {medium: Memory}}]
