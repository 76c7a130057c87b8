# Written by `make generate`. Do not edit.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podsmith-fuse
  namespace: "kube-system"
  labels:
    app.kubernetes.io/component: fuse-node
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
spec:
  revisionHistoryLimit: 3
  # No running mount depends on the plugin.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      app.kubernetes.io/component: fuse-node
      app.kubernetes.io/name: podsmith
  template:
    metadata:
      labels:
        app.kubernetes.io/component: fuse-node
        app.kubernetes.io/name: podsmith
        app.kubernetes.io/version: 0.2.0
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: node-plugin
          image: "registry.example/podsmith/podsmith:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/podsmith-fuse, node]
          args:
            - "--kubelet-dir=/var/lib/kubelet"
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 16Mi
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: pods, mountPath: "/var/lib/kubelet/pods", mountPropagation: Bidirectional}
            - {name: registry, mountPath: "/var/lib/kubelet/plugins_registry"}
      volumes:
        - name: pods
          hostPath: {path: "/var/lib/kubelet/pods", type: Directory}
        - name: registry
          hostPath: {path: "/var/lib/kubelet/plugins_registry", type: Directory}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: fuse.podsmith.dev
  labels:
    app.kubernetes.io/component: fuse-node
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
spec:
  attachRequired: false
  volumeLifecycleModes: [Ephemeral]
  # The kubelet would otherwise change the owner of every file behind the mount.
  fsGroupPolicy: None
