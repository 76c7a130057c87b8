apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
  annotations:
    podsmith.dev/min-members: all
    podsmith.dev/queue: research
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
        - {name: rank, image: "busybox:1.37", command: [sleep, "20"], resources: {requests: {cpu: "1"}}}
