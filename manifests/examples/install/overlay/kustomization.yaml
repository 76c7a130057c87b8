apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../../install
  - ../../../install/node-plugin # only for FUSE volumes
images:
  - name: registry.example/podsmith/podsmith
    newName: registry.example/platform/podsmith
configMapGenerator:
  - name: podsmith
    namespace: podsmith-system
    files: [config.yaml]
    options: {disableNameSuffixHash: true}
