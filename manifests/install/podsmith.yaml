# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: podsmith-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Not system-cluster-critical, which some clouds allow outside kube-system only under a quota.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
value: 1000000000
description: For podsmith's replicas, which other pods wait for.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podsmith
      app.kubernetes.io/component: server
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podsmith-registration
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
rules:
  # Whoever can write a webhook can change any object, so this right is as strong as an administrator's.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [podsmith]
    verbs: [get, list, watch, create, patch]
  # Granted whatever the config enforces, since the policy has to be removed once it enforces nothing.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [podsmith]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [podsmith]
    verbs: [get, list, watch, create, patch, delete]
  # This role owns the registration, so that Kubernetes removes the registration with it.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [podsmith-registration]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]} # core
  - {apiGroups: ["apps"], resources: [daemonsets], verbs: [get, list, watch]} # core
  - {apiGroups: ["apps"], resources: [deployments], verbs: [get, list, watch, patch]} # core
  - {apiGroups: ["apps"], resources: [replicasets], verbs: [get, list, watch, patch]} # core
  - {apiGroups: ["apps"], resources: [statefulsets], verbs: [get, list, watch, patch]} # core
  - {apiGroups: ["batch"], resources: [cronjobs], verbs: [get, list, watch, patch]} # core
  - {apiGroups: ["batch"], resources: [jobs], verbs: [get, list, watch, patch]} # core
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [mpijobs], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [paddlejobs], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [pytorchjobs], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [tfjobs], verbs: [get]} # core
  - {apiGroups: ["kubeflow.org"], resources: [xgboostjobs], verbs: [get]} # core
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get]} # core
  - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get]} # core
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs], verbs: [get]} # core
  - {apiGroups: [""], resources: [limitranges], verbs: [get, list, watch]} # fuse-sidecar
  - {apiGroups: [""], resources: [events], verbs: [get, create, patch]} # instances
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, create, patch]} # instances
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch]} # instances
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]} # instances
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]} # instances
  - {apiGroups: [""], resources: [pods/resize], verbs: [patch]} # instances
  - {apiGroups: ["apps"], resources: [controllerrevisions], verbs: [get]} # instances
  - {apiGroups: ["apps"], resources: [deployments], verbs: [patch]} # instances
  - {apiGroups: ["apps"], resources: [replicasets], verbs: [patch]} # instances
  - {apiGroups: ["apps"], resources: [statefulsets], verbs: [patch]} # instances
  - {apiGroups: ["batch"], resources: [jobs], verbs: [patch]} # instances
  - {apiGroups: ["storage.k8s.io"], resources: [storageclasses], verbs: [get]} # instances
  - {apiGroups: [""], resources: [events], verbs: [get, create, patch]} # pod-group
  - {apiGroups: [""], resources: [limitranges], verbs: [get, list, watch]} # pod-group
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]} # pod-group
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]} # pod-group
  - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get, list, watch]} # pod-group
  - {apiGroups: ["scheduling.k8s.io"], resources: [podgroups], verbs: [get, list, watch, create, delete, patch]} # pod-group
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get, list, watch]} # pod-group
  - {apiGroups: ["scheduling.run.ai"], resources: [podgroups], verbs: [get, list, watch, create, delete, patch]} # pod-group
  - {apiGroups: ["scheduling.run.ai"], resources: [queues], verbs: [get]} # pod-group
  - {apiGroups: ["scheduling.volcano.sh"], resources: [podgroups], verbs: [get, list, watch, create, delete, patch]} # pod-group
  - {apiGroups: ["scheduling.volcano.sh"], resources: [queues], verbs: [get]} # pod-group
  - {apiGroups: ["scheduling.x-k8s.io"], resources: [podgroups], verbs: [get, list, watch, create, delete, patch]} # pod-group
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]} # runtime-class
  - {apiGroups: [""], resources: [nodes], verbs: [get]} # runtime-class
  - {apiGroups: ["core.spinkube.dev"], resources: [spinappexecutors], verbs: [get, list, watch]} # runtime-class
  - {apiGroups: ["node.k8s.io"], resources: [runtimeclasses], verbs: [get, list, watch]} # runtime-class
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles], resourceNames: [podsmith-release], verbs: [delete, get, list]} # core
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], resourceNames: [podsmith-release], verbs: [delete, get, list]} # core
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podsmith-registration
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podsmith-registration}
subjects:
  - {kind: ServiceAccount, name: podsmith, namespace: "podsmith-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podsmith}
subjects:
  - {kind: ServiceAccount, name: podsmith, namespace: "podsmith-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [podsmith-last-good], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podsmith], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [podsmith-certs], verbs: [get, list, watch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: "0.2.0"
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podsmith}
subjects:
  - {kind: ServiceAccount, name: podsmith, namespace: "podsmith-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
spec:
  selector:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/component: server
  ports:
    - {name: webhook, port: 443, targetPort: webhook, appProtocol: https}
    - {name: ops, port: 8080, targetPort: ops, appProtocol: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podsmith
  namespace: "podsmith-system"
  labels:
    app.kubernetes.io/name: podsmith
    app.kubernetes.io/version: 0.2.0
spec:
  replicas: 2
  revisionHistoryLimit: 3
  # Every API server learns of a new replica before an old one stops.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: podsmith
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/component: server
        app.kubernetes.io/name: podsmith
        app.kubernetes.io/version: 0.2.0
        sidecar.istio.io/inject: "false"
      annotations:
        linkerd.io/inject: disabled
    spec:
      serviceAccountName: podsmith
      priorityClassName: "podsmith"
      # podsmith accepts connections for 5 s after SIGTERM, then drains for up to 10 s.
      terminationGracePeriodSeconds: 30
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podsmith
              app.kubernetes.io/component: server
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podsmith
              app.kubernetes.io/component: server
      containers:
        - name: podsmith
          args:
            - serve
            - --namespace=$(POD_NAMESPACE)
            - --listen=9443
            - --ops-listen=8080
            - --log-format=json
            - --log-level=info
          image: "registry.example/podsmith/podsmith:0.2.0"
          imagePullPolicy: IfNotPresent
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            - name: PODSMITH_IMAGE
              value: "registry.example/podsmith/podsmith:0.2.0"
          resources:
            limits:
              cpu: "2"
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: webhook, containerPort: 9443}
            - {name: ops, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: ops}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: ops}
            periodSeconds: 10
            failureThreshold: 6
            timeoutSeconds: 5
---
# podsmith writes the entries, and applying this leaves them alone. It is here so that it goes when the rest is deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
---
# podsmith writes the policy when its config enforces an executor. Deleting this binding with the rest lifts it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podsmith
  labels:
    app.kubernetes.io/name: podsmith
spec:
  policyName: podsmith
  validationActions: [Deny]
