apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
  annotations:
    podsmith.dev/instances: |
      - name: logger
        ordinals: [0]
        env: [{name: LOG_METRICS, value: "true"}]
      - name: profiled
        ordinals: [2]
        env: [{name: PROFILE, value: "true"}]
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template:
        spec:
          containers: [{name: pytorch, image: "registry.example/train:1.0"}]
    Worker:
      replicas: 3
      template:
        spec:
          containers: [{name: pytorch, image: "registry.example/train:1.0"}]
