# Both hooks run the podsmith that is on PATH. docs/gitops.md shows how to use them.
- id: podsmith-check
  name: podsmith check
  description: Validate podsmith's config, in a file of its own, a ConfigMap or Helm values.
  entry: podsmith check
  language: system
  files: podsmith.*\.ya?ml$
- id: podsmith-mutate
  name: podsmith mutate
  description: Fail if podsmith would refuse a workload or one of its pods.
  entry: podsmith mutate --pods --findings=text
  language: system
  types_or: [yaml, json]
  # Plugins read the other objects of the input, so all files go to one process.
  require_serial: true
