{{- with .Values.configFile }}
  {{- $config := fromYaml . }}
  {{- if not $config.Error }}
    {{- with include "podsmith.schemaErrors" (list $config ($.Files.Get "files/config.schema.json" | fromJson) "configFile") }}
      {{- fail (print "the config has a mistake; podsmith check gives its line\n" (trim .)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- /* An empty file gives the same values as none, so only the installed config shows that something would be lost. */}}
{{- if and .Release.IsUpgrade (not .Values.config) (not .Values.configFile) }}
  {{- $installed := lookup "v1" "ConfigMap" .Release.Namespace "podsmith" | dig "data" "config.yaml" "" | fromYaml }}
  {{- if (default dict $installed).plugins }}
    {{- fail "config and configFile are empty, which would end every setting of the installed config; give the config, or --set config.kind=Config for the defaults" }}
  {{- end }}
{{- end }}
{{- /*
Helm applies a List after the kinds that it knows. As a bare ConfigMap this would come before the roles, and a plugin
that an upgrade enables would deny its pods until its rights arrived.
*/ -}}
apiVersion: v1
kind: List
metadata: {name: podsmith}
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {{- include "podsmith.metadata" (list . "podsmith") | nindent 6 }}
    data:
      {{- dict "config.yaml" (printf "%s\n" (include "podsmith.config" . | trimSuffix "\n")) | toYaml | nindent 6 }}
