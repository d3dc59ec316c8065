apiVersion: v1
kind: ServiceAccount
metadata: {name: ryushift-agent, namespace: ryushift}
---
# An agent reads the Lease to find the leading controller. It learns all else from there.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ryushift-agent, namespace: ryushift}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [ryushift]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ryushift-agent, namespace: ryushift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ryushift-agent}
subjects:
  - {kind: ServiceAccount, name: ryushift-agent, namespace: ryushift}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ryushift-switch
  namespace: ryushift
  labels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: switch}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: switch}
  # Restarting Open vSwitch interrupts a node's traffic, so an upgrade leaves the moment to you.
  updateStrategy: {type: OnDelete}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: switch}
    spec:
      automountServiceAccountToken: false
      hostNetwork: true
      hostPID: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: switch
          image: ryushift
          imagePullPolicy: IfNotPresent
          command: [ryushift, node, switch]
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          volumeMounts:
            - {name: run, mountPath: /run/ryushift}
            # Open vSwitch reads the node's certificate there.
            - {name: state, mountPath: /var/lib/ryushift-cni, readOnly: true}
      volumes:
        - name: run
          hostPath: {path: /run/ryushift, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/ryushift-cni, type: DirectoryOrCreate}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ryushift-agent
  namespace: ryushift
  labels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: agent}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ryushift, app.kubernetes.io/component: agent}
    spec:
      serviceAccountName: ryushift-agent
      hostNetwork: true
      # To see whether ovs-vswitchd runs, and to enlarge its sockets' queues.
      hostPID: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: agent
          image: ryushift
          imagePullPolicy: IfNotPresent
          command: [ryushift, node, agent, --name=$(NODE_NAME), --trouble-file=/tmp/trouble]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          # What is wrong with the node then shows in `kubectl describe pod`.
          readinessProbe:
            exec:
              command: [sh, -c, cat /tmp/trouble && test ! -s /tmp/trouble]
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: run, mountPath: /run/ryushift}
            - {name: state, mountPath: /var/lib/ryushift-cni}
            - {name: cni-bin, mountPath: /opt/cni/bin}
            - {name: cni-conf, mountPath: /etc/cni/net.d}
            - {name: token, mountPath: /var/run/secrets/ryushift, readOnly: true}
      volumes:
        - name: run
          hostPath: {path: /run/ryushift, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/ryushift-cni, type: DirectoryOrCreate}
        - name: cni-bin
          hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}
        - name: cni-conf
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: ryushift, expirationSeconds: 3600}
