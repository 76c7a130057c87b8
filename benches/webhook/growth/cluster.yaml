apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: spin}
handler: runc
scheduling: {nodeSelector: {pool: wasm}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits}
spec:
  limits:
    - {type: Container, default: {cpu: "1"}}
    - {type: Pod, max: {cpu: "100000", memory: 100Ti}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stored
  annotations:
    podsmith.dev/instances: "[{name: big, volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast}}]}]"
spec:
  selector: {matchLabels: {app: stored}}
  volumeClaimTemplates: [{metadata: {name: data}}]
