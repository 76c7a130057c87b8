# The fields of KAI Scheduler's kinds that podsmith uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: podgroups.scheduling.run.ai
spec:
  group: scheduling.run.ai
  scope: Namespaced
  names: {kind: PodGroup, plural: podgroups}
  versions:
    - name: v2alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                minMember:
                  type: integer
                  minimum: 1
                  # KAI has no such rule. It evicts the running pods instead.
                  x-kubernetes-validations: [{rule: self <= oldSelf, message: raising minMember can evict the gang}]
                priorityClassName: {type: string}
                queue: {type: string}
                stalenessGracePeriod: {type: string}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queues.scheduling.run.ai
spec:
  group: scheduling.run.ai
  scope: Cluster
  names: {kind: Queue, plural: queues}
  versions:
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
