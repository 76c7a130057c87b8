apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: podsmith
  namespace: podsmith-system
spec:
  interval: 10m
  chart:
    spec:
      chart: manifests/chart
      sourceRef: {kind: GitRepository, name: podsmith, namespace: flux-system}
  driftDetection: {mode: enabled}
  values:
    image: {registry: registry.example}
    config:
      plugins:
        runtime-class:
          executors:
            gpu: {runtimeClassName: nvidia}
