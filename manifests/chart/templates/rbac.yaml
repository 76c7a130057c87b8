apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podsmith.metadata" (list . "podsmith") | nindent 2 }}

{{- $server := dict "root" . "name" "podsmith" "accounts" (list "podsmith") }}
{{- $registration := list (include "podsmith.registrationRules" .) }}
{{- include "podsmith.role" (merge (dict "name" "podsmith-registration" "namespace" "*" "rules" $registration) $server) }}

{{- $rules := include "podsmith.rules" . | fromJson }}
{{- $own := prepend (get $rules .Release.Namespace | default list) (include "podsmith.ownRules" .) }}
{{- range $namespace, $lines := set $rules .Release.Namespace $own }}
{{- /* Argo CD would otherwise apply the ConfigMap first, and enable a plugin before its rights arrive. */}}
{{- $role := merge (dict "namespace" $namespace "rules" $lines "annotations" (dict "argocd.argoproj.io/sync-wave" "-1")) $server }}
{{- if and $.Values.uninstallHooks.enabled (not (has $namespace (list "*" $.Release.Namespace))) }}
  {{- /* A hook's own role there could not be made once that namespace is gone. */}}
  {{- $_ := set $role "accounts" (list "podsmith" "podsmith-uninstall") }}
{{- end }}
{{- include "podsmith.role" $role }}
{{- end }}
