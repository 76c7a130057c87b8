{{- /*
Before anything is deleted, `podsmith uninstall` releases what depends on podsmith and removes the registration. It runs
again once the replicas are gone, because one that started in between would have registered again, and then also deletes
what the replicas stored. Each Job has an account that exists only while it runs.

For Argo CD's sake:
- No hook has the name of another object. Argo would take that object for its own, and prune it.
- Each hook has one event. Up to 3.3.2, Argo reads "pre-delete,post-delete" as one unknown word.
- The second Job can do all the work. Before 3.3, Argo runs no pre-delete hook.
*/}}
{{- if .Values.uninstallHooks.enabled }}
{{- $rules := include "podsmith.rules" . | fromJson }}
{{- range $hook, $account := dict "pre-delete" "podsmith-uninstall" "post-delete" "podsmith-post-delete" }}
{{- $isLast := eq $hook "post-delete" }}
{{- $annotations := dict "helm.sh/hook" $hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $support := merge (dict "helm.sh/hook-weight" "-1") $annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "podsmith.metadata" (list $ $account) | nindent 2 }}
  annotations:
    {{- toYaml $support | nindent 4 }}
{{- $cluster := prepend (get $rules "*") (include "podsmith.uninstallRules" $) }}
{{- $own := prepend (get $rules $.Release.Namespace | default list) (include "podsmith.uninstallOwnRules" $) }}
{{- if $isLast }}
  {{- $own = append $own (include "podsmith.postDeleteOwnRules" $) }}
{{- end }}
{{- $role := dict "root" $ "name" $account "accounts" (list $account) "annotations" $support }}
{{- include "podsmith.role" (merge (dict "namespace" "*" "rules" $cluster) $role) }}
{{- include "podsmith.role" (merge (dict "namespace" $.Release.Namespace "rules" $own) $role) }}
{{- if $.Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "podsmith.metadata" (list $ $account) | nindent 2 }}
  annotations:
    {{- toYaml $support | nindent 4 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: podsmith, app.kubernetes.io/component: uninstall}
  policyTypes: [Ingress, Egress]
  egress:
    {{- $.Values.networkPolicy.egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
{{- if $isLast }}
{{- $disabled := dict }}
{{- range $name, $_ := ($.Files.Get "files/rights.yaml" | fromYaml).plugins }}
  {{- $_ := set $disabled $name (dict "enabled" false) }}
{{- end }}
---
# The command cleans up after disabled plugins too, and then needs none of their watches.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "podsmith.metadata" (list $ $account) | nindent 2 }}
  annotations:
    {{- toYaml $support | nindent 4 }}
data:
  config.yaml: {{ dict "plugins" $disabled | toJson | quote }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "podsmith.metadata" (list $ (print "podsmith-" $hook)) | nindent 2 }}
  annotations:
    {{- toYaml $annotations | nindent 4 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      {{- include "podsmith.podMetadata" (list $ "uninstall") | nindent 6 }}
    spec:
      serviceAccountName: {{ $account }}
      restartPolicy: Never
      {{- include "podsmith.podSpec" $ | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "podsmith.container" $ | nindent 10 }}
          args:
            - uninstall
            - --namespace=$(POD_NAMESPACE)
      {{- if $isLast }}
            - --purge
            - --config=/etc/podsmith/config.yaml
          volumeMounts:
            - {name: config, mountPath: /etc/podsmith, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $account }}}
      {{- end }}
{{- end }}
{{- end }}
