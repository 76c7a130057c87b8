{{/*
The RBAC rules that the config needs, chosen from files/rights.yaml: a map from a namespace, or "*" for the whole
cluster, to lines of YAML.
*/}}
{{- define "podsmith.rules" -}}
{{- $config := include "podsmith.config" . | fromYaml }}
{{- $rights := .Files.Get "files/rights.yaml" | fromYaml }}

{{- range $name, $_ := $config.plugins }}
  {{- if not (hasKey $rights.plugins $name) }}
    {{- fail (printf "the config has the unknown plugin %q; use one of: %s" $name (keys $rights.plugins | sortAlpha | join ", ")) }}
  {{- end }}
{{- end }}

{{- $needers := list }}
{{- range $name, $plugin := $rights.plugins }}
  {{- $section := get ($config.plugins | default dict) $name | default dict }}
  {{- if ternary $section.enabled $plugin.enabledByDefault (kindIs "bool" $section.enabled) }}
    {{- $writes := ne ($section.mode | default "enforce") "audit" }}
    {{- $needers = append $needers (dict "name" $name "section" $section "rights" $plugin.rights "writes" $writes) }}
  {{- end }}
{{- end }}
{{- /* The core writes even when no plugin enforces: that is when it removes their status marks. */}}
{{- $needers = prepend $needers (dict "name" "core" "section" $config "rights" $rights.core "writes" true) }}

{{- $rules := dict }}
{{- range $needer := $needers }}
  {{- range $right := $needer.rights }}
    {{- $verbs := concat $right.reads (ternary $right.writes list $needer.writes) }}
    {{- $isWanted := true }}
    {{- range $right.when }}{{ $isWanted = and $isWanted (get $needer.section .) }}{{ end }}
    {{- if and $verbs $isWanted }}
      {{- $line := printf "- {apiGroups: [%q], resources: [%s], verbs: [%s]} # %s" $right.group $right.resource (join ", " $verbs) $needer.name }}
      {{- $places := dict "cluster" (list "*") "own" (list $.Release.Namespace) "listed" $needer.section.namespaces }}
      {{- range $place := get $places $right.scope | default list }}
        {{- if and (eq $right.scope "listed") (not (regexMatch "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" (toString $place))) }}
          {{- fail (printf "plugins.%s.namespaces has %q; write each namespace's name" $needer.name (toString $place)) }}
        {{- end }}
        {{- $_ := set $rules (toString $place) (append (get $rules (toString $place) | default list) $line | uniq) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $owner := $config.owners }}
  {{- $group := toString $owner.apiVersion | splitList "/" | first }}
  {{- $resource := $owner.resource | default (printf "%ss" (toString $owner.kind | lower)) | toString }}
  {{- $line := printf "- {apiGroups: [%q], resources: [%q], verbs: [get]} # owners" $group $resource }}
  {{- $_ := set $rules "*" (append (get $rules "*") $line) }}
{{- end }}

{{- /* In a listed namespace podsmith keeps a Role of its own, to release its gates and finalizers after it is unlisted. */}}
{{- range $place, $lines := $rules }}
  {{- if ne $place $.Release.Namespace }}
    {{- $verbs := ternary "delete, get, list" "create, patch" (eq $place "*") }}
    {{- range $resource := list "roles" "rolebindings" }}
      {{- $line := printf "- {apiGroups: [rbac.authorization.k8s.io], resources: [%s], resourceNames: [podsmith-release], verbs: [%s]} # core" $resource $verbs }}
      {{- $lines = append $lines $line }}
    {{- end }}
    {{- $_ := set $rules $place $lines }}
  {{- end }}
{{- end }}
{{- toJson $rules }}
{{- end }}

{{/* A role and its binding: (dict "root" $ "name" "namespace" "rules" "accounts" ["annotations"]) */}}
{{- define "podsmith.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (eq .namespace "*") }}
{{- range $suffix := list "" "Binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}{{ $suffix }}
metadata:
  name: {{ $.name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
  labels:
    {{- include "podsmith.labels" $.root | nindent 4 }}
  {{- with $.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if $suffix }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.name }}}
subjects:
  {{- range $.accounts }}
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ $.root.Release.Namespace | quote }}}
  {{- end }}
{{- else }}
rules:
  {{- join "\n" $.rules | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "podsmith.registrationRules" -}}
{{- $registration := (include "podsmith.config" . | fromYaml).registration | default dict }}
{{- $writes := ", create, patch" }}
{{- $policyVerbs := "get, list, watch, create, patch, delete" }}
{{- if eq (toString $registration.managed) "false" }}
  {{- $policyVerbs = "get" }}
  {{- $hasNoCA := and (eq .Values.certificates.source "secret") (not .Values.certificates.secret.caKey) }}
  {{- $writes = ternary "" ", patch" $hasNoCA }}
{{- end -}}
# Whoever can write a webhook can change any object, so this right is as strong as an administrator's.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [podsmith]
  verbs: [get, list, watch{{ $writes }}]
# Granted whatever the config enforces, since the policy has to be removed once it enforces nothing.
{{- range list "validatingadmissionpolicies" "validatingadmissionpolicybindings" }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [{{ . }}]
  resourceNames: [podsmith]
  verbs: [{{ $policyVerbs }}]
{{- end }}
# This role owns the registration, so that Kubernetes removes the registration with it.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [podsmith-registration]
  verbs: [get]
{{- end }}

{{- define "podsmith.ownRules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith-last-good], verbs: [get, create, patch]}
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsmith], verbs: [get, update]}
{{- if not (include "podsmith.tlsSecret" .) }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [podsmith-certs], verbs: [get, list, watch, update]}
{{- end }}
{{- end }}

{{- define "podsmith.uninstallRules" -}}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [podsmith]
  verbs: [get, delete]
- {apiGroups: [""], resources: [namespaces, pods], verbs: [get, list, watch]}
- {apiGroups: [storage.k8s.io], resources: [csidrivers], resourceNames: [fuse.podsmith.dev], verbs: [get]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [patch]}
# For gates and finalizers in any namespace: the ConfigMap may list more than the values do, and the last hook runs after
# the roles there are gone.
- {apiGroups: [""], resources: [configmaps, pods], verbs: [list, patch]}
{{- end }}

{{- define "podsmith.uninstallOwnRules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith, podsmith-last-good], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsmith], verbs: [get, update]}
{{- end }}

{{- define "podsmith.postDeleteOwnRules" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith-last-good], verbs: [delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [podsmith-certs], verbs: [get, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsmith], verbs: [delete]}
{{- end }}
