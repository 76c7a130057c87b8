{{- define "podsmith.labels" -}}
app.kubernetes.io/name: podsmith
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "podsmith.selector" -}}
app.kubernetes.io/name: podsmith
app.kubernetes.io/component: server
{{- end }}

{{/* The metadata of a namespaced object: (list $ NAME [LABELS]) */}}
{{- define "podsmith.metadata" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- $more := slice . 2 | first | default dict }}
  {{- merge (include "podsmith.labels" $root | fromYaml) $more | toYaml | nindent 2 }}
{{- end }}

{{- define "podsmith.image" -}}
{{- with .Values.image -}}
{{- /* A runtime would look for the bare name on a public hub, and run what it finds with podsmith's rights. */}}
{{- if and (not .registry) (eq .repository "podsmith/podsmith") }}
  {{- fail "image.registry is empty; name the registry that you pushed podsmith's image to" }}
{{- end -}}
{{ with .registry }}{{ trimSuffix "/" . }}/{{ end }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ with .digest }}@{{ . }}{{ end }}
{{- end }}
{{- end }}

{{/* The text of the config. A file stays as it was written, unless namespaces have to be added to it. */}}
{{- define "podsmith.config" -}}
{{- $config := deepCopy (.Values.config | default dict) }}
{{- with .Values.configFile }}
  {{- if $config }}{{ fail "config and configFile are both set; keep one" }}{{ end }}
  {{- $config = fromYaml . }}
  {{- with $config.Error }}{{ fail (printf "configFile has to be a config's text, as --set-file gives it: %s" .) }}{{ end }}
  {{- if and (not $config) (not (regexMatch "(?m)^[^#]*[{]" .)) }}
    {{- fail "configFile is empty; put the config back, or write `kind: Config` in it for the defaults" }}
  {{- end }}
  {{- /* fromYaml reads only the first document, and lets a repeated key win. podsmith refuses both. */}}
  {{- if regexMatch `(?ms)^\x{feff}?[\w{].*^---.*^[\w{]` . }}{{ fail "configFile has a second document; keep one" }}{{ end }}
  {{- $keys := regexFindAll `(?m)^\w+:` . -1 }}
  {{- if ne (len $keys) (len (uniq $keys)) }}{{ fail "configFile repeats a top-level key; podsmith check gives its line" }}{{ end }}
{{- end }}
{{- with .Values.excludedNamespaces }}
  {{- $selector := $config.namespaceSelector | default dict }}
  {{- $term := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" . }}
  {{- $_ := set $selector "matchExpressions" (append ($selector.matchExpressions | default list) $term) }}
  {{- $_ := set $config "namespaceSelector" $selector }}
{{- end }}
{{- if and .Values.configFile (not .Values.excludedNamespaces) }}
  {{- .Values.configFile }}
{{- else }}
  {{- merge $config (dict "apiVersion" "podsmith.dev/v1" "kind" "Config") | toYaml }}
{{- end }}
{{- end }}

{{/* The Secret with the serving certificate, unless podsmith issues its own. */}}
{{- define "podsmith.tlsSecret" -}}
{{- with .Values.certificates }}
  {{- if eq .source "cert-manager" }}podsmith-tls
  {{- else if eq .source "secret" }}
    {{- required "certificates.secret.name is empty; name the Secret with tls.crt and tls.key" .secret.name }}
  {{- else if .secret.name }}{{ fail "certificates.secret.name is set but not used; set certificates.source to secret" }}
  {{- end }}
  {{- if and .certManager.issuerRef (ne .source "cert-manager") }}
    {{- fail "certificates.certManager.issuerRef is set but not used; set certificates.source to cert-manager" }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A pod's labels and annotations: (list $ COMPONENT) */}}
{{- define "podsmith.podMetadata" -}}
{{- $root := first . -}}
labels:
  {{- $own := set (include "podsmith.labels" $root | fromYaml) "app.kubernetes.io/component" (last .) }}
  {{- merge $own ($root.Values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $root.Values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What the server's pods and the uninstaller's share. */}}
{{- define "podsmith.podSpec" -}}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- if .Values.hostNetwork }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podsmith.container" -}}
image: {{ include "podsmith.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
env:
  - name: POD_NAMESPACE
    valueFrom:
      fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
  - name: PODSMITH_IMAGE
    value: {{ include "podsmith.image" . | quote }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Not empty if the FUSE node plugin is installed. */}}
{{- define "podsmith.hasNodePlugin" -}}
{{- $fuse := get ((include "podsmith.config" . | fromYaml).plugins | default dict) "fuse-sidecar" | default dict }}
{{- $isNeeded := and (not (empty $fuse.profiles)) (ne (toString $fuse.enabled) "false") }}
{{- $enabled := toString .Values.nodePlugin.enabled }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $isNeeded) }}true{{ end }}
{{- end }}
