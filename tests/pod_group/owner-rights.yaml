# What the chart grants for an entry of `owners`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: simulations}
rules:
  - {apiGroups: [example.com], resources: [simulations], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: simulations}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: simulations}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
