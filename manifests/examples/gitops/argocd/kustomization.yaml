# Adds health.lua to the ConfigMap argocd-cm. List this folder under `components` in the kustomization of Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.apps_Deployment=health.lua
      - resource.customizations.health.apps_ReplicaSet=health.lua
      - resource.customizations.health.apps_StatefulSet=health.lua
      - resource.customizations.health.batch_Job=health.lua
    options: {disableNameSuffixHash: true}
