# Makes `images` change PODSMITH_IMAGE too, which plugins may add to pods.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
