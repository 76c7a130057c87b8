apiVersion: batch/v1
kind: Job
metadata: {name: report, namespace: demo}
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsUser: 1000
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: data
          csi:
            driver: fuse.podsmith.dev
            volumeAttributes:
              profile: s3
              bucket: reports
              provider: Other
              endpoint: https://s3.example
            nodePublishSecretRef: {name: s3-keys}
      containers:
        - name: report
          image: busybox:1.37
          command: [sh, -c, "echo done >/data/status && cat /data/status"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
