# Read back from Kubernetes 1.34 after podsmith at commit a2d1b85 had served it. Do not edit or regenerate: it stands for
# what users have stored. Left out are status, versions, timestamps and managedFields, keys, certificates and passwords,
# and the addresses of the broker and of podsmith.
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {kubernetes.io/metadata.name: shop}
  name: shop
  uid: e3793590-41e1-4b92-b2a9-1dbe5ec7d56c
spec:
  finalizers: [kubernetes]
---
apiVersion: v1
kind: PersistentVolume
metadata:
  finalizers: [kubernetes.io/pv-protection]
  name: shop-0
  uid: 5bdaa7fe-10ae-4e6f-8ac9-195df40813ad
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 100Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data-db-0, namespace: shop}
  csi: {driver: none.example.com, volumeHandle: shop-0}
  persistentVolumeReclaimPolicy: Retain
  storageClassName: standard
  volumeMode: Filesystem
---
apiVersion: v1
kind: PersistentVolume
metadata:
  finalizers: [kubernetes.io/pv-protection]
  name: shop-1
  uid: fd1b678e-10b3-447a-9b5f-40c0506eea07
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 100Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, name: data-db-1, namespace: shop}
  csi: {driver: none.example.com, volumeHandle: shop-1}
  persistentVolumeReclaimPolicy: Retain
  storageClassName: standard
  volumeMode: Filesystem
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes'}
  finalizers: [kubernetes.io/pvc-protection]
  labels: {app: db, podsmith.dev/managed: 'true'}
  name: data-db-0
  namespace: shop
  uid: ba35d11c-7a24-4ae3-a30c-db0c5d8e250d
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
  storageClassName: standard
  volumeMode: Filesystem
  volumeName: shop-0
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {pv.kubernetes.io/bind-completed: 'yes', pv.kubernetes.io/bound-by-controller: 'yes'}
  finalizers: [kubernetes.io/pvc-protection]
  labels: {app: db}
  name: data-db-1
  namespace: shop
  uid: 6b2f7d4a-de24-40ff-b537-cee6228d0cf5
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
  storageClassName: standard
  volumeMode: Filesystem
  volumeName: shop-1
---
apiVersion: v1
data: {action: create, bind-id: 22cbdc8b-34b0-4c50-a39f-81f5492bd040, claim-id: db, extra: '', instance-id: 17084b1c-1ff7-4e67-88f1-c42ed735bacf, plan-name: small, service-name: postgres, status: bound, status-description: '', target-name: db-credentials}
kind: ConfigMap
metadata:
  finalizers: [podsmith.dev/claims]
  labels: {type: service-plan-claim}
  name: db
  namespace: shop
  uid: 37d54a6d-e8b4-48ea-88fc-ef5955bd6c42
---
apiVersion: v1
data: {host: MTcwODRiMWMtMWZmNy00ZTY3LTg4ZjEtYzQyZWQ3MzViYWNmLmV4YW1wbGU=, options: eyJzc2wiOnRydWV9, password: cmVtb3ZlZA==, port: NTQzMg==, username: MjJjYmRjOGItMzRiMC00YzUwLWEzOWYtODFmNTQ5MmJkMDQw}
kind: Secret
metadata:
  annotations: {podsmith.dev/bind-id: 22cbdc8b-34b0-4c50-a39f-81f5492bd040}
  labels: {podsmith.dev/claim: db-8ccfck73zg}
  name: db-credentials
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: ConfigMap, name: db, uid: 37d54a6d-e8b4-48ea-88fc-ef5955bd6c42}
  uid: 73a83c9d-61db-4bef-9bc6-128ed2517941
type: Opaque
---
apiVersion: v1
data: {host: MTcwODRiMWMtMWZmNy00ZTY3LTg4ZjEtYzQyZWQ3MzViYWNmLmV4YW1wbGU=, options: eyJzc2wiOnRydWV9, password: cmVtb3ZlZA==, port: NTQzMg==, provider: bWFpbg==, type: cG9zdGdyZXM=, username: MjJjYmRjOGItMzRiMC00YzUwLWEzOWYtODFmNTQ5MmJkMDQw}
kind: Secret
metadata:
  annotations: {podsmith.dev/bind-id: 22cbdc8b-34b0-4c50-a39f-81f5492bd040}
  labels: {podsmith.dev/claim: db-8ccfck73zg}
  name: podsmith-claim-db
  namespace: shop
  ownerReferences:
  - {apiVersion: v1, controller: true, kind: ConfigMap, name: db, uid: 37d54a6d-e8b4-48ea-88fc-ef5955bd6c42}
  uid: 019b87b2-df86-486d-b2d2-8d5293628f8a
type: Opaque
---
apiVersion: v1
kind: Pod
metadata:
  generateName: api-7554db9dfb-
  labels: {app: api, pod-template-hash: 7554db9dfb, podsmith.dev/required: 'true'}
  name: api-7554db9dfb-5h2vr
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: api-7554db9dfb, uid: 3b681864-3af2-4642-b935-800003e8f3bd}
  uid: 48abba10-a976-4724-bca5-94166b0d43b0
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-hdb7n, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-hdb7n
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {controller.kubernetes.io/pod-deletion-cost: '256', podsmith.dev/instance-record: 'annotations/controller.kubernetes.io/pod-deletion-cost=3x17s8w0s1,name=m8rk0v3q5j,nodeSelector=21vqj51nbr', podsmith.dev/mutated-by: instances}
  generateName: api-7554db9dfb-
  labels: {app: api, pod-template-hash: 7554db9dfb, podsmith.dev/instance-template: spot, podsmith.dev/required: 'true'}
  name: api-7554db9dfb-lgv7c
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: api-7554db9dfb, uid: 3b681864-3af2-4642-b935-800003e8f3bd}
  uid: 5ed0b29d-1e1d-42bf-98e7-3e076f722c79
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-n8j6l, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeSelector: {capacity: spot}
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-n8j6l
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/instance-record: 'containers/app/limits/cpu=hcd95nzn2b,labels/role=7qcqtz7m0g,name=7qcqtz7m0g,volumeClaimTemplates=0skmktmsf8', podsmith.dev/mutated-by: instances}
  generateName: db-
  labels: {app: db, apps.kubernetes.io/pod-index: '0', controller-revision-hash: db-7dc498b8d8, podsmith.dev/instance-template: primary, podsmith.dev/required: 'true', role: primary, statefulset.kubernetes.io/pod-name: db-0}
  name: db-0
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: StatefulSet, name: db, uid: 447480c7-e72b-40f4-951c-24c74a5f95e3}
  uid: 64b5ee71-aab1-4eca-b607-4950c2475d38
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources:
      limits: {cpu: '4', memory: 1Gi}
      requests: {cpu: '4', memory: 1Gi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-84fth, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: db-0
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  subdomain: db
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: data-db-0}
  - name: kube-api-access-84fth
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  generateName: db-
  labels: {app: db, apps.kubernetes.io/pod-index: '1', controller-revision-hash: db-7dc498b8d8, podsmith.dev/required: 'true', statefulset.kubernetes.io/pod-name: db-1}
  name: db-1
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: StatefulSet, name: db, uid: 447480c7-e72b-40f4-951c-24c74a5f95e3}
  uid: fcc9af89-4142-4ff9-82f5-a789eb66a6cc
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources:
      limits: {cpu: '1', memory: 1Gi}
      requests: {cpu: '1', memory: 1Gi}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-6vfhg, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  hostname: db-1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  subdomain: db
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: data
    persistentVolumeClaim: {claimName: data-db-1}
  - name: kube-api-access-6vfhg
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/copied: podsmith.dev/executor, podsmith.dev/copied-digests: mqfkfs9dzs, podsmith.dev/mutated-by: runtime-class}
  generateName: late-55fc4995f-
  labels: {app: late, pod-template-hash: 55fc4995f, podsmith.dev/executor: sandbox, podsmith.dev/runtime-class: gvisor}
  name: late-55fc4995f-hqrj6
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: late-55fc4995f, uid: ebdd4fc6-fa91-4788-89d6-b545473c6589}
  uid: 60a37fe9-15b5-44d5-bd4d-eac99126d53e
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-b8cmr, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  runtimeClassName: gvisor
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-b8cmr
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/mutated-by: pod-group, scheduling.k8s.io/group-name: train-7cb8d77ff-9c30bkzr8k}
  generateName: train-7cb8d77ff-
  labels: {app: train, pod-template-hash: 7cb8d77ff, podsmith.dev/gang: train-7cb8d77ff-9c30bkzr8k, podsmith.dev/required: 'true'}
  name: train-7cb8d77ff-2dgtf
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: train-7cb8d77ff, uid: 93e348f0-3382-4d37-a21f-ec4cbedbd884}
  uid: 088195d0-bcfb-4c9d-b4fc-c9c5478928fa
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-nsrzs, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: volcano
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-nsrzs
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/mutated-by: pod-group, scheduling.k8s.io/group-name: train-7cb8d77ff-9c30bkzr8k}
  generateName: train-7cb8d77ff-
  labels: {app: train, pod-template-hash: 7cb8d77ff, podsmith.dev/gang: train-7cb8d77ff-9c30bkzr8k, podsmith.dev/required: 'true'}
  name: train-7cb8d77ff-5kck5
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: train-7cb8d77ff, uid: 93e348f0-3382-4d37-a21f-ec4cbedbd884}
  uid: eea219e5-4fe3-47ee-8d60-91d0026808cf
spec:
  containers:
  - image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-mg986, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: volcano
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-mg986
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/claims: cache, podsmith.dev/mutated-by: claims}
  labels: {podsmith.dev/awaits-claims: 'true'}
  name: waiting
  namespace: shop
  uid: 3180be5a-c257-4f1a-a9dd-94c32a197cc6
spec:
  containers:
  - env:
    - {name: SERVICE_BINDING_ROOT, value: /bindings}
    image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-fxxjr, readOnly: true}
    - {mountPath: /bindings/cache, name: podsmith-claim-cache, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  schedulingGates:
  - {name: podsmith.dev/claims}
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-fxxjr
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
  - name: podsmith-claim-cache
    secret: {defaultMode: 420, secretName: podsmith-claim-cache}
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {podsmith.dev/claims: db, podsmith.dev/copied: podsmith.dev/claims, podsmith.dev/copied-digests: 3hw34cplk8, podsmith.dev/mutated-by: claims}
  generateName: web-85c85bd757-
  labels: {app: web, pod-template-hash: 85c85bd757}
  name: web-85c85bd757-ds65s
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: ReplicaSet, name: web-85c85bd757, uid: c0bd1acb-813b-401d-b272-47ab02b11665}
  uid: 7a3fc5c3-ae4d-4297-807a-5c98ea71543b
spec:
  containers:
  - env:
    - {name: SERVICE_BINDING_ROOT, value: /bindings}
    image: app:1
    imagePullPolicy: IfNotPresent
    name: app
    resources: {}
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - {mountPath: /var/run/secrets/kubernetes.io/serviceaccount, name: kube-api-access-bx8sz, readOnly: true}
    - {mountPath: /bindings/db, name: podsmith-claim-db, readOnly: true}
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccount: default
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - {effect: NoExecute, key: node.kubernetes.io/not-ready, operator: Exists, tolerationSeconds: 300}
  - {effect: NoExecute, key: node.kubernetes.io/unreachable, operator: Exists, tolerationSeconds: 300}
  volumes:
  - name: kube-api-access-bx8sz
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken: {expirationSeconds: 3607, path: token}
      - configMap:
          items:
          - {key: ca.crt, path: ca.crt}
          name: kube-root-ca.crt
      - downwardAPI:
          items:
          - fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}
            path: namespace
  - name: podsmith-claim-db
    secret: {defaultMode: 420, secretName: podsmith-claim-db}
---
apiVersion: apps/v1
data:
  spec:
    template:
      $patch: replace
      metadata:
        labels: {app: db, podsmith.dev/required: 'true'}
      spec:
        containers:
        - image: app:1
          imagePullPolicy: IfNotPresent
          name: app
          resources:
            limits: {cpu: '1', memory: 1Gi}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
kind: ControllerRevision
metadata:
  annotations: {podsmith.dev/instances: '[{name: primary, ordinals: [0], labels: {role: primary}, resources: {limits: {cpu: 4}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 50Gi}}}}]}]'}
  labels: {app: db, controller.kubernetes.io/hash: 7dc498b8d8, podsmith.dev/required: 'true'}
  name: db-7dc498b8d8
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: StatefulSet, name: db, uid: 447480c7-e72b-40f4-951c-24c74a5f95e3}
  uid: 4d4ab7d6-06ed-4902-8a41-a88e1fd0dac5
revision: 1
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '2', deployment.kubernetes.io/max-replicas: '3', deployment.kubernetes.io/revision: '1', podsmith.dev/instances: '[{name: spot, nodeSelector: {capacity: spot}}]', podsmith.dev/instances-status: Current}
  labels: {app: api, pod-template-hash: 7554db9dfb, podsmith.dev/managed: 'true', podsmith.dev/required: 'true'}
  name: api-7554db9dfb
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: api, uid: fa0cbe1b-b008-41c2-82af-2c542bc644e9}
  uid: 3b681864-3af2-4642-b935-800003e8f3bd
spec:
  replicas: 2
  selector:
    matchLabels: {app: api, pod-template-hash: 7554db9dfb}
  template:
    metadata:
      labels: {app: api, pod-template-hash: 7554db9dfb, podsmith.dev/required: 'true'}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '1', deployment.kubernetes.io/max-replicas: '2', deployment.kubernetes.io/revision: '2', podsmith.dev/adopted: 'true'}
  labels: {app: late, pod-template-hash: 55fc4995f, podsmith.dev/executor: sandbox, podsmith.dev/managed: 'true'}
  name: late-55fc4995f
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: late, uid: 8b1e28b3-9ee6-4196-ac3a-21e7f53fe252}
  uid: ebdd4fc6-fa91-4788-89d6-b545473c6589
spec:
  replicas: 1
  selector:
    matchLabels: {app: late, pod-template-hash: 55fc4995f}
  template:
    metadata:
      annotations: {podsmith.dev/copied: podsmith.dev/executor, podsmith.dev/copied-digests: mqfkfs9dzs}
      labels: {app: late, pod-template-hash: 55fc4995f, podsmith.dev/executor: sandbox}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '2', deployment.kubernetes.io/max-replicas: '3', deployment.kubernetes.io/revision: '1', podsmith.dev/min-members: all}
  labels: {app: train, pod-template-hash: 7cb8d77ff, podsmith.dev/managed: 'true', podsmith.dev/required: 'true'}
  name: train-7cb8d77ff
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: train, uid: e764f70a-fe68-48a0-96a7-6fa08f34a2e7}
  uid: 93e348f0-3382-4d37-a21f-ec4cbedbd884
spec:
  replicas: 2
  selector:
    matchLabels: {app: train, pod-template-hash: 7cb8d77ff}
  template:
    metadata:
      labels: {app: train, pod-template-hash: 7cb8d77ff, podsmith.dev/required: 'true'}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: volcano
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations: {deployment.kubernetes.io/desired-replicas: '1', deployment.kubernetes.io/max-replicas: '2', deployment.kubernetes.io/revision: '1', podsmith.dev/claims: db}
  labels: {app: web, pod-template-hash: 85c85bd757, podsmith.dev/managed: 'true'}
  name: web-85c85bd757
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, blockOwnerDeletion: true, controller: true, kind: Deployment, name: web, uid: 9f3fe276-411a-4acf-acfb-9b98f3166376}
  uid: c0bd1acb-813b-401d-b272-47ab02b11665
spec:
  replicas: 1
  selector:
    matchLabels: {app: web, pod-template-hash: 85c85bd757}
  template:
    metadata:
      annotations: {podsmith.dev/claims: db, podsmith.dev/copied: podsmith.dev/claims, podsmith.dev/copied-digests: 3hw34cplk8}
      labels: {app: web, pod-template-hash: 85c85bd757}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1', podsmith.dev/instances: '[{name: spot, nodeSelector: {capacity: spot}}]', podsmith.dev/instances-status: Current}
  labels: {podsmith.dev/managed: 'true'}
  name: api
  namespace: shop
  uid: fa0cbe1b-b008-41c2-82af-2c542bc644e9
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: api}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
    type: RollingUpdate
  template:
    metadata:
      labels: {app: api, podsmith.dev/required: 'true'}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '2', podsmith.dev/adopted: 'true'}
  labels: {podsmith.dev/executor: sandbox, podsmith.dev/managed: 'true'}
  name: late
  namespace: shop
  uid: 8b1e28b3-9ee6-4196-ac3a-21e7f53fe252
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 0
  selector:
    matchLabels: {app: late}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
    type: RollingUpdate
  template:
    metadata:
      annotations: {podsmith.dev/copied: podsmith.dev/executor, podsmith.dev/copied-digests: mqfkfs9dzs}
      labels: {app: late, podsmith.dev/executor: sandbox}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1', podsmith.dev/min-members: all}
  labels: {podsmith.dev/managed: 'true'}
  name: train
  namespace: shop
  uid: e764f70a-fe68-48a0-96a7-6fa08f34a2e7
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: train}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
    type: RollingUpdate
  template:
    metadata:
      labels: {app: train, podsmith.dev/required: 'true'}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: volcano
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations: {deployment.kubernetes.io/revision: '1', podsmith.dev/claims: db}
  labels: {podsmith.dev/managed: 'true'}
  name: web
  namespace: shop
  uid: 9f3fe276-411a-4acf-acfb-9b98f3166376
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: web}
  strategy:
    rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}
    type: RollingUpdate
  template:
    metadata:
      annotations: {podsmith.dev/claims: db, podsmith.dev/copied: podsmith.dev/claims, podsmith.dev/copied-digests: 3hw34cplk8}
      labels: {app: web}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations: {podsmith.dev/instances: '[{name: primary, ordinals: [0], labels: {role: primary}, resources: {limits: {cpu: 4}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 50Gi}}}}]}]', podsmith.dev/instances-status: Current}
  labels: {podsmith.dev/managed: 'true'}
  name: db
  namespace: shop
  uid: 447480c7-e72b-40f4-951c-24c74a5f95e3
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  podManagementPolicy: Parallel
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels: {app: db}
  serviceName: db
  template:
    metadata:
      labels: {app: db, podsmith.dev/required: 'true'}
    spec:
      containers:
      - image: app:1
        imagePullPolicy: IfNotPresent
        name: app
        resources:
          limits: {cpu: '1', memory: 1Gi}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
  updateStrategy:
    rollingUpdate: {partition: 0}
    type: RollingUpdate
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 100Gi}
      storageClassName: standard
      volumeMode: Filesystem
    status: {phase: Pending}
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  annotations: {podsmith.dev/requested-queue: default}
  labels: {app.kubernetes.io/managed-by: podsmith}
  name: train-7cb8d77ff-9c30bkzr8k
  namespace: shop
  ownerReferences:
  - {apiVersion: apps/v1, controller: true, kind: ReplicaSet, name: train-7cb8d77ff, uid: 93e348f0-3382-4d37-a21f-ec4cbedbd884}
  uid: cdc10f03-044b-4174-8ed6-4680d49a190b
spec: {minMember: 2, queue: default}
---
apiVersion: v1
data:
  record.json: |
    {
      "binding": {
        "id": "22cbdc8b-34b0-4c50-a39f-81f5492bd040",
        "rotation": null
      },
      "claim": {
        "name": "db",
        "uid": "37d54a6d-e8b4-48ea-88fc-ef5955bd6c42"
      },
      "deletionPolicy": "retain",
      "delivery": {
        "bindingType": null,
        "secret": "db-credentials"
      },
      "failure": null,
      "formerInstances": [],
      "instance": {
        "bindable": true,
        "bindingsRetrievable": true,
        "borrowed": false,
        "broker": "main",
        "clusterId": "897775d0-ee39-4308-996f-f5e4d70f50f1",
        "id": "17084b1c-1ff7-4e67-88f1-c42ed735bacf",
        "maxPollingSeconds": null,
        "name": "db",
        "parameters": {},
        "planId": "plan-small",
        "planName": "small",
        "serviceId": "service-postgres",
        "serviceName": "postgres"
      },
      "namespace": {
        "name": "shop",
        "uid": "e3793590-41e1-4b92-b2a9-1dbe5ec7d56c"
      },
      "operation": null,
      "replacements": 0,
      "retired": [],
      "standing": "held",
      "version": 1
    }
kind: ConfigMap
metadata:
  labels: {podsmith.dev/claim: db-8ccfck73zg, podsmith.dev/instance-id: 17084b1c-1ff7-4e67-88f1-c42ed735bacf, podsmith.dev/record: claim}
  name: claim-shop-db-5xrl1z7htq
  namespace: podsmith-system
  uid: 130a58fb-3cb3-4245-8524-c9f32b74ae16
---
apiVersion: v1
data:
  record.json: |
    {
      "binding": null,
      "claim": {
        "name": "old",
        "uid": "1abadb67-7680-4d0b-b8f3-5f555ad86bdf"
      },
      "deletionPolicy": "retain",
      "delivery": {
        "bindingType": null,
        "secret": "old-credentials"
      },
      "failure": null,
      "formerInstances": [],
      "instance": {
        "bindable": true,
        "bindingsRetrievable": true,
        "borrowed": false,
        "broker": "main",
        "clusterId": "897775d0-ee39-4308-996f-f5e4d70f50f1",
        "id": "64927f15-3542-4274-a112-a0c62d174ec9",
        "maxPollingSeconds": null,
        "name": "old",
        "parameters": {},
        "planId": "plan-small",
        "planName": "small",
        "serviceId": "service-postgres",
        "serviceName": "postgres"
      },
      "namespace": {
        "name": "shop",
        "uid": "e3793590-41e1-4b92-b2a9-1dbe5ec7d56c"
      },
      "operation": null,
      "replacements": 0,
      "retired": [],
      "standing": "retained",
      "version": 1
    }
kind: ConfigMap
metadata:
  labels: {podsmith.dev/claim: old-tb67m4d50b, podsmith.dev/instance-id: 64927f15-3542-4274-a112-a0c62d174ec9, podsmith.dev/record: claim}
  name: claim-shop-old-h1v1bxtlgz
  namespace: podsmith-system
  uid: f85ff8b7-f96e-482f-8692-c62a8ffc9e9d
---
apiVersion: v1
data:
  config.yaml: |
    apiVersion: podsmith.dev/v1
    kind: Config
    plugins:
      runtime-class:
        executors:
          sandbox: {runtimeClassName: gvisor}
      claims:
        enabled: true
        namespaces: [shop]
        brokers:
          main: {url: "https://broker.example", credentialsSecret: broker-auth}
kind: ConfigMap
metadata: {name: podsmith, namespace: podsmith-system, uid: 1db47222-0b36-4006-8fb8-5e64cdf9f8ee}
---
apiVersion: v1
data:
  config.yaml: |
    apiVersion: podsmith.dev/v1
    kind: Config
    plugins:
      runtime-class:
        executors:
          sandbox: {runtimeClassName: gvisor}
      claims:
        enabled: true
        namespaces: [shop]
        brokers:
          main: {url: "https://broker.example", credentialsSecret: broker-auth}
  source: ConfigMap
kind: ConfigMap
metadata:
  labels: {app.kubernetes.io/managed-by: podsmith}
  name: podsmith-last-good
  namespace: podsmith-system
  uid: 94921b1a-e7a7-4f08-8f8b-e0a254e33df2
---
apiVersion: v1
data: {}
kind: Secret
metadata:
  labels: {app.kubernetes.io/managed-by: podsmith}
  name: podsmith-certs
  namespace: podsmith-system
  uid: 65240130-7ed8-42c6-9e24-7c1b71e6da66
type: kubernetes.io/tls
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations: {podsmith.dev/selector-terms: '29mptbl1r6,6629dvbsnp,d42dn7fng3,j6dz5gn3bv,l9rgkkpsvl'}
  labels: {app.kubernetes.io/name: podsmith}
  name: podsmith
  uid: 121d9d2a-c39f-4eac-b323-9b0d714ac0f7
webhooks:
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/selected-pods'}
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: selected-pods.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: Exists}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/selected-workloads'}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'request.operation == ''CREATE'' || (!has(object.metadata.deletionTimestamp) && !object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && [r.apiVersion, r.kind, object.kind] in [[''apps/v1'', ''Deployment'', ''ReplicaSet''], [''batch/v1'', ''CronJob'', ''Job'']]))', name: podsmith.dev/match}
  matchPolicy: Equivalent
  name: selected-workloads.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: Exists}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [deployments]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [replicasets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [statefulsets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [daemonsets]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [jobs]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [cronjobs]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/pods'}
  failurePolicy: Fail
  matchConditions:
  - {expression: 'object.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || object.?spec.?volumes.orValue([]).exists(v, v.?csi.?driver.orValue('''') == "fuse.podsmith.dev") || object.?spec.?schedulerName.orValue('''') == "fluence" || object.?spec.?schedulerName.orValue('''') == "scheduler-plugins-scheduler"', name: podsmith.dev/match}
  matchPolicy: Equivalent
  name: pods.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: DoesNotExist}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/workloads'}
  failurePolicy: Fail
  matchConditions:
  - {expression: '(request.operation == ''CREATE'' || (!has(object.metadata.deletionTimestamp) && !object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && [r.apiVersion, r.kind, object.kind] in [[''apps/v1'', ''Deployment'', ''ReplicaSet''], [''batch/v1'', ''CronJob'', ''Job'']]))) && [object, oldObject].exists(w, w != null && [w.?spec.?jobTemplate.orValue(w)].exists(j, [j.?spec.?template.orValue({})].exists(t, [w, j, t].exists(m, m.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || m.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"]))) || t.?spec.?volumes.orValue([]).exists(v, v.?csi.?driver.orValue('''') == "fuse.podsmith.dev") || t.?spec.?schedulerName.orValue('''') == "fluence" || t.?spec.?schedulerName.orValue('''') == "scheduler-plugins-scheduler")))', name: podsmith.dev/match}
  matchPolicy: Equivalent
  name: workloads.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: DoesNotExist}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [deployments]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [replicasets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [statefulsets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [daemonsets]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [jobs]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [cronjobs]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/other-pods'}
  failurePolicy: Ignore
  matchConditions:
  - {expression: '(object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && r.kind in [''ReplicaSet'', ''StatefulSet'', ''Job'']) || object.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/")) || object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/"))) && !(object.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || object.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || object.?spec.?volumes.orValue([]).exists(v, v.?csi.?driver.orValue('''') == "fuse.podsmith.dev") || object.?spec.?schedulerName.orValue('''') == "fluence" || object.?spec.?schedulerName.orValue('''') == "scheduler-plugins-scheduler")', name: podsmith.dev/match}
  matchPolicy: Equivalent
  name: other-pods.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: DoesNotExist}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/other-workloads'}
  failurePolicy: Ignore
  matchConditions:
  - {expression: '(request.operation == ''CREATE'' || (!has(object.metadata.deletionTimestamp) && !object.metadata.?ownerReferences.orValue([]).exists(r, r.?controller.orValue(false) && [r.apiVersion, r.kind, object.kind] in [[''apps/v1'', ''Deployment'', ''ReplicaSet''], [''batch/v1'', ''CronJob'', ''Job'']]))) && [object, oldObject].exists(w, w != null && [w.?spec.?jobTemplate.orValue(w)].exists(j, [j.?spec.?template.orValue({})].exists(t, [w, j, t].exists(m, m.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/")) || m.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/")))))) && ![object, oldObject].exists(w, w != null && [w.?spec.?jobTemplate.orValue(w)].exists(j, [j.?spec.?template.orValue({})].exists(t, [w, j, t].exists(m, m.?metadata.?labels.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"])) || m.?metadata.?annotations.orValue({}).exists(k, k.startsWith("podsmith.dev/") && !(k in ["podsmith.dev/adopted","podsmith.dev/managed","podsmith.dev/copied","podsmith.dev/copied-digests","podsmith.dev/fluid-script"]))) || t.?spec.?volumes.orValue([]).exists(v, v.?csi.?driver.orValue('''') == "fuse.podsmith.dev") || t.?spec.?schedulerName.orValue('''') == "fluence" || t.?spec.?schedulerName.orValue('''') == "scheduler-plugins-scheduler")))', name: podsmith.dev/match}
  matchPolicy: Equivalent
  name: other-workloads.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
    - {key: podsmith.dev/executor, operator: DoesNotExist}
  objectSelector: {}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [deployments]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [replicasets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [statefulsets]
    scope: Namespaced
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [daemonsets]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [jobs]
    scope: Namespaced
  - apiGroups: [batch]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [cronjobs]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 2
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/persistentvolumeclaims'}
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: persistentvolumeclaims.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
  objectSelector:
    matchExpressions:
    - {key: podsmith.dev/required, operator: Exists}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [persistentvolumeclaims]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions: [v1]
  clientConfig: {url: 'https://podsmith.example/mutate/other-persistentvolumeclaims'}
  failurePolicy: Ignore
  matchPolicy: Equivalent
  name: other-persistentvolumeclaims.podsmith.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [kube-system, podsmith-system]
  objectSelector:
    matchExpressions:
    - {key: podsmith.dev/required, operator: DoesNotExist}
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [persistentvolumeclaims]
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 2
