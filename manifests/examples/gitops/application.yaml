apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: podsmith
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  source:
    repoURL: https://git.example/platform/podsmith.git
    targetRevision: main
    path: manifests/chart
    helm:
      valueFiles: [../examples/gitops/values.yaml]
  destination: {server: "https://kubernetes.default.svc", namespace: podsmith-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
