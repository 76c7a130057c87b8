# `make generate` adds the config's schema to this, and writes values.schema.json.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
definitions:
  name: {type: string, pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"}
  key: {type: string, pattern: "^[-._a-zA-Z0-9]*$"}
  duration: {type: string, pattern: "^([0-9]+[hms])*$"}
  port: {type: integer, minimum: 1024, maximum: 65535}
  strings: {type: object, additionalProperties: {type: string}}
  objects: {type: array, items: {type: object}}
properties:
  # A parent chart passes these two.
  global: {type: object}
  enabled: {type: boolean}
  configFile: {type: string}
  excludedNamespaces:
    type: array
    items: {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}
  image:
    type: object
    additionalProperties: false
    required: [repository]
    properties:
      registry: {type: string, pattern: "^([-._:a-zA-Z0-9]+(/[-._a-z0-9]+)*/?)?$"}
      repository: {type: string, minLength: 1}
      tag: {type: string}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
  imagePullSecrets:
    type: array
    items:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: {$ref: "#/definitions/name"}
  certificates:
    type: object
    additionalProperties: false
    required: [source]
    properties:
      source: {enum: [self-managed, cert-manager, secret]}
      selfManaged:
        type: object
        additionalProperties: false
        properties:
          caLifetime: {$ref: "#/definitions/duration"}
          certLifetime: {$ref: "#/definitions/duration"}
      certManager:
        type: object
        additionalProperties: false
        properties:
          issuerRef:
            type: object
            additionalProperties: false
            dependencies: {kind: [name], group: [name]}
            properties: {name: {type: string}, kind: {type: string}, group: {type: string}}
          duration: {$ref: "#/definitions/duration"}
      secret:
        type: object
        additionalProperties: false
        properties:
          name: {$ref: "#/definitions/name"}
          caKey: {$ref: "#/definitions/key"}
      clientCA:
        type: object
        additionalProperties: false
        properties:
          configMap: {$ref: "#/definitions/name"}
          key: {$ref: "#/definitions/key"}
  replicas: {type: integer, minimum: 0}
  resources:
    type: object
    additionalProperties: false
    properties: {requests: {type: object}, limits: {type: object}}
  priorityClassName: {$ref: "#/definitions/name"}
  podDisruptionBudget:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      maxUnavailable: {type: [integer, string], minimum: 0, pattern: "^[0-9]+%$"}
  nodeSelector: {$ref: "#/definitions/strings"}
  tolerations: {$ref: "#/definitions/objects"}
  affinity: {type: object}
  topologySpreadConstraints: {$ref: "#/definitions/objects"}
  hostNetwork: {type: boolean}
  listenAddress: {enum: ["", 0.0.0.0, "::"]}
  ports:
    type: object
    additionalProperties: false
    required: [webhook, ops]
    properties:
      webhook: {$ref: "#/definitions/port"}
      ops: {$ref: "#/definitions/port"}
  podLabels: {$ref: "#/definitions/strings"}
  podAnnotations: {$ref: "#/definitions/strings"}
  podSecurityContext: {type: object}
  probeTimeoutSeconds: {type: integer, minimum: 1}
  log:
    type: object
    additionalProperties: false
    properties:
      format: {enum: [text, json]}
      level: {enum: [error, warn, info, debug]}
  extraArgs: {type: array, items: {type: string}}
  extraEnv: {$ref: "#/definitions/objects"}
  nodePlugin:
    type: object
    additionalProperties: false
    required: [enabled, namespace, kubeletDir]
    properties:
      enabled: {enum: [auto, true, false]}
      namespace: {type: string, pattern: "^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"}
      kubeletDir: {type: string, pattern: "^(/[-._a-zA-Z0-9]+)+/?$"}
      priorityClassName: {$ref: "#/definitions/name"}
      resources:
        type: object
        additionalProperties: false
        properties: {requests: {type: object}, limits: {type: object}}
      nodeSelector: {$ref: "#/definitions/strings"}
      tolerations: {$ref: "#/definitions/objects"}
  uninstallHooks:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
  networkPolicy:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      webhookFrom: {$ref: "#/definitions/objects"}
      metricsFrom: {$ref: "#/definitions/objects"}
      egress: {$ref: "#/definitions/objects"}
  serviceMonitor:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/strings"}
      interval: {$ref: "#/definitions/duration"}
  alerts:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/strings"}
      disabled: {type: array, items: {type: string}}
  dashboard:
    type: object
    additionalProperties: false
    properties:
      enabled: {type: boolean}
      labels: {$ref: "#/definitions/strings"}
