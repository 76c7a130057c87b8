apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
  annotations: {podsmith.dev/min-members: "3"}
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      template: &pod
        spec:
          schedulerName: scheduler-plugins-scheduler
          containers:
            - {name: pytorch, image: "pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime", command: [torchrun, train.py]}
    Worker:
      replicas: 3
      template: *pod
