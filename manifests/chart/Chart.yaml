apiVersion: v2
name: podsmith
description: A Kubernetes mutating admission webhook that runs a chain of plugins
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0"
keywords: [admission, webhook, gang-scheduling, runtime-class, fuse]
