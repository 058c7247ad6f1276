apiVersion: v1
kind: ConfigMap
metadata:
  name: write-probe
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: write-probe
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: write-probe
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: write-probe}
subjects:
  - {kind: ServiceAccount, name: default, namespace: default}
---
# A DaemonSet, so that a drain leaves its one pod running.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: write-probe
spec:
  selector:
    matchLabels: {app: write-probe}
  template:
    metadata:
      labels: {app: write-probe}
    spec:
      nodeSelector:
        kubernetes.io/hostname: {{.}}
      containers:
        - name: workload
          image: slipway.test/workload:1
          imagePullPolicy: Never
          command: [/workload, write, write-probe]
