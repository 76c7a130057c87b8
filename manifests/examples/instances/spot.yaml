apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    podsmith.dev/instances: |
      - name: on-demand
        replicas: 30%
        minReplicas: 1
        nodeSelector: {karpenter.sh/capacity-type: on-demand}
      - name: spot
        replicas: 70%
        nodeSelector: {karpenter.sh/capacity-type: spot}
        fallback: {template: on-demand, after: 2m}
spec:
  replicas: 10
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: nginx:1.29
          resources:
            requests: {cpu: "1"}
