{{- /* The CSI node plugin for FUSE volumes, which is the only privileged part of podsmith. */}}
{{- if include "podsmith.hasNodePlugin" . }}
{{- $image := include "podsmith.image" . }}
{{- $labels := include "podsmith.labels" . | fromYaml }}
{{- $selector := dict "app.kubernetes.io/name" "podsmith" "app.kubernetes.io/component" "fuse-node" }}
{{- with .Values.nodePlugin }}
{{- $kubelet := trimSuffix "/" .kubeletDir }}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: fuse.podsmith.dev
  labels:
    {{- merge (dict) $selector $labels | toYaml | nindent 4 }}
spec:
  attachRequired: false
  volumeLifecycleModes: [Ephemeral]
  # The kubelet would otherwise change the owner of every file behind the mount.
  fsGroupPolicy: None
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: podsmith-fuse
  namespace: {{ .namespace | quote }}
  labels:
    {{- merge (dict) $selector $labels | toYaml | nindent 4 }}
spec:
  revisionHistoryLimit: 3
  # No running mount depends on the plugin.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      {{- include "podsmith.podMetadata" (list $ "fuse-node") | nindent 6 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      priorityClassName: {{ .priorityClassName | quote }}
      {{- range $field, $value := dict "imagePullSecrets" $.Values.imagePullSecrets "nodeSelector" .nodeSelector "tolerations" .tolerations }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: node-plugin
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/podsmith-fuse, node]
          args:
            - {{ print "--kubelet-dir=" $kubelet | quote }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: spec.nodeName}
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: pods, mountPath: {{ print $kubelet "/pods" | quote }}, mountPropagation: Bidirectional}
            - {name: registry, mountPath: {{ print $kubelet "/plugins_registry" | quote }}}
      volumes:
        - name: pods
          hostPath: {path: {{ print $kubelet "/pods" | quote }}, type: Directory}
        - name: registry
          hostPath: {path: {{ print $kubelet "/plugins_registry" | quote }}, type: Directory}
{{- if $.Values.networkPolicy.enabled }}
---
# It needs no network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: podsmith-fuse
  namespace: {{ .namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
{{- end }}
{{- end }}
{{- end }}
