# A cluster has one podsmith, so every object has a fixed name whatever the release is called.

# podsmith's config, as `podsmith schema` describes it. Replicas load a change without restarting.
config: {}
# The same as text, in place of `config`: --set-file configFile=config.yaml
configFile: ""
# Namespaces in which podsmith never acts, beside its own and kube-system.
excludedNamespaces: []

image:
  # Required: where you pushed the image, such as registry.example or registry.example/mirror.
  registry: ""
  repository: podsmith/podsmith
  # By default, the chart's appVersion.
  tag: ""
  # sha256:..., which pins the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Such as [{name: registry-login}].
imagePullSecrets: []

certificates:
  # self-managed, cert-manager or secret.
  source: self-managed
  selfManaged:
    # By default, 87600h and 2160h.
    caLifetime: ""
    certLifetime: ""
  certManager:
    # Such as {kind: ClusterIssuer, name: internal}. It has to fill in ca.crt. By default, the chart adds a CA.
    issuerRef: {}
    duration: 2160h
  secret:
    # A Secret with tls.crt and tls.key, for the name podsmith.<namespace>.svc.
    name: ""
    # Its key with the CA. Empty if another program fills in the registration's caBundle.
    caKey: ca.crt
  # Accept only clients with a certificate from a CA in this ConfigMap.
  clientCA:
    configMap: ""
    key: ca.crt

replicas: 2
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: "2", memory: 512Mi}
# By default, the chart adds the class podsmith, above every workload's.
priorityClassName: ""
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# By default, replicas prefer different nodes and zones.
topologySpreadConstraints: []

# For a control plane that cannot reach pods' addresses. The pods then no longer pass `restricted`.
hostNetwork: false
# By default, every IPv4 and IPv6 address. 0.0.0.0 limits podsmith to IPv4.
listenAddress: ""
ports:
  webhook: 9443
  # Probes and metrics.
  ops: 8080

# A mesh's proxy would stand between the API server and podsmith.
podLabels:
  sidecar.istio.io/inject: "false"
podAnnotations:
  linkerd.io/inject: disabled
# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
probeTimeoutSeconds: 5
log:
  # text or json.
  format: json
  # error, warn, info or debug.
  level: info
extraArgs: []
extraEnv: []

# The DaemonSet that mounts FUSE volumes. It is privileged, and has no API token.
nodePlugin:
  # true, false, or auto: whenever the config has a FUSE profile. A pod that has a FUSE volume cannot finish
  # terminating without it.
  enabled: auto
  # It has to exist, allow privileged pods, and hold the imagePullSecrets.
  namespace: kube-system
  # The kubelet's --root-dir.
  kubeletDir: /var/lib/kubelet
  priorityClassName: system-node-critical
  resources:
    requests: {cpu: 10m, memory: 16Mi}
    limits: {memory: 128Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists

# Jobs that run `podsmith uninstall`. Turn them off for a tool that would apply Helm's hooks as ordinary objects.
uninstallHooks:
  enabled: true

networkPolicy:
  enabled: false
  # Peers that may call the webhook, which have to include the API servers. By default, all.
  webhookFrom: []
  # Peers that may read the metrics. By default, all.
  metricsFrom: []
  # Egress rules, which have to allow the API servers, and DNS and the brokers for claims. By default, no limit.
  egress: []

# These two need the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
