# What `podsmith mutate --live` reads for the default plugins. Bind it to your pipeline's account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podsmith-preview
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith, podsmith-last-good], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsmith], verbs: [get]}
  - apiGroups: [""]
    resources: [limitranges, namespaces, nodes, persistentvolumeclaims, pods]
    verbs: &read [get, list, watch]
  - {apiGroups: [apps], resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets], verbs: *read}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: *read}
  - {apiGroups: [core.spinkube.dev], resources: [spinappexecutors], verbs: *read}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: *read}
  - apiGroups: [scheduling.k8s.io, scheduling.run.ai, scheduling.volcano.sh, scheduling.x-k8s.io]
    resources: [podgroups, priorityclasses, queues]
    verbs: *read
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: *read}
