apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {podsmith.dev/executor: gpu}
  annotations:
    podsmith.dev/instances: |
      - {name: canary, replicas: 1, image: "nginx:1.28"}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: web, image: "nginx:1.27"}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
  annotations:
    podsmith.dev/instances: |
      - {name: primary, ordinals: [0], resources: {limits: {cpu: "4"}}}
spec:
  replicas: 2
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - {name: db, image: "postgres:17"}
