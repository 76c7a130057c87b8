{{- $certificates := .Values.certificates }}
{{- $tlsSecret := include "podsmith.tlsSecret" . }}
{{- $host := get (dict "0.0.0.0" "0.0.0.0:" "::" "[::]:") (.Values.listenAddress | default "") }}
{{- if eq (int .Values.ports.webhook) (int .Values.ports.ops) }}
  {{- fail "ports.webhook and ports.ops are the same; change one" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "podsmith.metadata" (list . "podsmith") | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  # Every API server learns of a new replica before an old one stops.
  minReadySeconds: 5
  strategy:
    {{- if .Values.hostNetwork }}
    # A further replica would need a further node, for its ports.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "podsmith.selector" . | nindent 6 }}
  template:
    metadata:
      {{- include "podsmith.podMetadata" (list . "server") | nindent 6 }}
    spec:
      serviceAccountName: podsmith
      priorityClassName: {{ .Values.priorityClassName | default "podsmith" | quote }}
      # podsmith accepts connections for 5 s after SIGTERM, then drains for up to 10 s.
      terminationGracePeriodSeconds: 30
      {{- include "podsmith.podSpec" . | nindent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "podsmith.selector" $ | nindent 14 }}
        {{- end }}
        {{- end }}
      containers:
        - name: podsmith
          args:
            - serve
            - --namespace=$(POD_NAMESPACE)
            - --listen={{ $host }}{{ .Values.ports.webhook }}
            - --ops-listen={{ $host }}{{ .Values.ports.ops }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- if $tlsSecret }}
            - --tls-cert-file=/etc/podsmith/tls/tls.crt
            - --tls-key-file=/etc/podsmith/tls/tls.key
            {{- with ternary $certificates.secret.caKey "ca.crt" (eq $certificates.source "secret") }}
            - --tls-ca-file=/etc/podsmith/tls/{{ . }}
            {{- end }}
            {{- else }}
            {{- with $certificates.selfManaged.caLifetime }}
            - --ca-lifetime={{ . }}
            {{- end }}
            {{- with $certificates.selfManaged.certLifetime }}
            - --cert-lifetime={{ . }}
            {{- end }}
            {{- end }}
            {{- if $certificates.clientCA.configMap }}
            - --client-ca-file=/etc/podsmith/client-ca/{{ required "certificates.clientCA.key is empty; name the ConfigMap's key" $certificates.clientCA.key }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- include "podsmith.container" . | nindent 10 }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: ops, containerPort: {{ .Values.ports.ops }}}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: {{ .Values.probeTimeoutSeconds }}
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            failureThreshold: 6
            timeoutSeconds: {{ .Values.probeTimeoutSeconds }}
      {{- if or $tlsSecret $certificates.clientCA.configMap }}
          volumeMounts:
            {{- if $tlsSecret }}
            - {name: tls, mountPath: /etc/podsmith/tls, readOnly: true}
            {{- end }}
            {{- if $certificates.clientCA.configMap }}
            - {name: client-ca, mountPath: /etc/podsmith/client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with $certificates.clientCA.configMap }}
        - name: client-ca
          configMap: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
