# Written by `make generate`. Do not edit.
core:
  - {scope: cluster, group: "", resource: namespaces, reads: [get, list, watch], writes: [], when: [namespaceSelector]}
  - {scope: cluster, group: "", resource: pods, reads: [list], writes: [patch]}
  - {scope: cluster, group: "apps", resource: daemonsets, reads: [get, list, watch], writes: []}
  - {scope: cluster, group: "apps", resource: deployments, reads: [get, list, watch], writes: [patch]}
  - {scope: cluster, group: "apps", resource: replicasets, reads: [get, list, watch], writes: [patch]}
  - {scope: cluster, group: "apps", resource: statefulsets, reads: [get, list, watch], writes: [patch]}
  - {scope: cluster, group: "batch", resource: cronjobs, reads: [get, list, watch], writes: [patch]}
  - {scope: cluster, group: "batch", resource: jobs, reads: [get, list, watch], writes: [patch]}
  - {scope: cluster, group: "jobset.x-k8s.io", resource: jobsets, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: jaxjobs, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: mpijobs, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: paddlejobs, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: pytorchjobs, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: tfjobs, reads: [get], writes: []}
  - {scope: cluster, group: "kubeflow.org", resource: xgboostjobs, reads: [get], writes: []}
  - {scope: cluster, group: "leaderworkerset.x-k8s.io", resource: leaderworkersets, reads: [get], writes: []}
  - {scope: cluster, group: "node.k8s.io", resource: runtimeclasses, reads: [get], writes: []}
  - {scope: cluster, group: "trainer.kubeflow.org", resource: trainjobs, reads: [get], writes: []}
plugins:
  instances:
    enabledByDefault: true
    rights:
      - {scope: cluster, group: "", resource: events, reads: [get], writes: [create, patch]}
      - {scope: cluster, group: "", resource: persistentvolumeclaims, reads: [get, list, watch], writes: [create, patch]}
      - {scope: cluster, group: "", resource: pods, reads: [get, list, watch], writes: [create, patch]}
      - {scope: cluster, group: "", resource: pods/binding, reads: [], writes: [create]}
      - {scope: cluster, group: "", resource: pods/eviction, reads: [], writes: [create]}
      - {scope: cluster, group: "", resource: pods/resize, reads: [], writes: [patch]}
      - {scope: cluster, group: "apps", resource: controllerrevisions, reads: [get], writes: []}
      - {scope: cluster, group: "apps", resource: deployments, reads: [], writes: [patch]}
      - {scope: cluster, group: "apps", resource: replicasets, reads: [], writes: [patch]}
      - {scope: cluster, group: "apps", resource: statefulsets, reads: [], writes: [patch]}
      - {scope: cluster, group: "batch", resource: jobs, reads: [], writes: [patch]}
      - {scope: cluster, group: "storage.k8s.io", resource: storageclasses, reads: [get], writes: []}
  runtime-class:
    enabledByDefault: true
    rights:
      - {scope: cluster, group: "", resource: namespaces, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "", resource: nodes, reads: [get], writes: []}
      - {scope: cluster, group: "core.spinkube.dev", resource: spinappexecutors, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "node.k8s.io", resource: runtimeclasses, reads: [get, list, watch], writes: []}
  fluid:
    enabledByDefault: false
    rights:
      - {scope: cluster, group: "", resource: configmaps, reads: [get, list, watch], writes: [create, patch]}
      - {scope: cluster, group: "", resource: events, reads: [get], writes: [create, patch]}
      - {scope: cluster, group: "", resource: persistentvolumeclaims, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "", resource: persistentvolumes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "", resource: pods, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "apps", resource: daemonsets, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: alluxioruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: cacheruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: datasets, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: efcruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: jindoruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: juicefsruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: thinruntimes, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "data.fluid.io", resource: vineyardruntimes, reads: [get, list, watch], writes: []}
  fuse-sidecar:
    enabledByDefault: true
    rights:
      - {scope: cluster, group: "", resource: limitranges, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "", resource: namespaces, reads: [get, list, watch], writes: [], when: [profiles]}
      - {scope: cluster, group: "node.k8s.io", resource: runtimeclasses, reads: [get, list, watch], writes: [], when: [profiles]}
  claims:
    enabledByDefault: false
    rights:
      - {scope: cluster, group: "", resource: namespaces, reads: [get, list, watch], writes: []}
      - {scope: listed, group: "", resource: configmaps, reads: [get, list, watch], writes: [patch], when: [namespaces]}
      - {scope: listed, group: "", resource: events, reads: [get], writes: [create, patch], when: [namespaces]}
      - {scope: listed, group: "", resource: pods, reads: [get, list, watch], writes: [patch], when: [namespaces]}
      - {scope: listed, group: "", resource: secrets, reads: [get, list, watch], writes: [create, delete, update], when: [namespaces]}
      - {scope: own, group: "", resource: configmaps, reads: [get, list, watch], writes: [create, delete, update]}
      - {scope: own, group: "", resource: secrets, reads: [get], writes: []}
  pod-group:
    enabledByDefault: true
    rights:
      - {scope: cluster, group: "", resource: events, reads: [get], writes: [create, patch]}
      - {scope: cluster, group: "", resource: limitranges, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "", resource: pods, reads: [get, list, watch], writes: [patch]}
      - {scope: cluster, group: "", resource: pods/eviction, reads: [], writes: [create]}
      - {scope: cluster, group: "node.k8s.io", resource: runtimeclasses, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "scheduling.k8s.io", resource: podgroups, reads: [get, list, watch], writes: [create, delete, patch]}
      - {scope: cluster, group: "scheduling.k8s.io", resource: priorityclasses, reads: [get, list, watch], writes: []}
      - {scope: cluster, group: "scheduling.run.ai", resource: podgroups, reads: [get, list, watch], writes: [create, delete, patch]}
      - {scope: cluster, group: "scheduling.run.ai", resource: queues, reads: [get], writes: []}
      - {scope: cluster, group: "scheduling.volcano.sh", resource: podgroups, reads: [get, list, watch], writes: [create, delete, patch]}
      - {scope: cluster, group: "scheduling.volcano.sh", resource: queues, reads: [get], writes: []}
      - {scope: cluster, group: "scheduling.x-k8s.io", resource: podgroups, reads: [get, list, watch], writes: [create, delete, patch]}
