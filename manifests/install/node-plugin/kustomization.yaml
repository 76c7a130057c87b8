# The privileged node plugin, which FUSE volumes need. Add this to your resources beside the folder above.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [node-plugin.yaml]
