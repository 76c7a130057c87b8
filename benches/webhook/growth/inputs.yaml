# A list grows by copies of its first entry, and a map by copies of its last key in sorted order.
parts:
  affinity: &affinity
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]
  fluid: &fluid
    affinity: *affinity
    initContainers: [{name: init-fluid-fuse, image: app}]
    containers: [{name: app, image: app, volumeMounts: [{name: photos, mountPath: /data}]}]
    volumes: [{name: photos, persistentVolumeClaim: {claimName: photos}}]
  prefetch: &prefetch
    file-prefetcher.fluid.io/inject: "true"
    file-prefetcher.fluid.io/async-prefetch: "true"
    file-prefetcher.fluid.io/file-list: ["pvc://photos/file"]
    file-prefetcher.fluid.io/extra-envs: [A=b]
    fluid.io/datasets-in-use: [other]
  role: &role
    spec: {schedulerName: volcano, containers: [{name: app, image: app}]}
inputs:
  - name: executor
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        labels: {podsmith.dev/executor: spin}
        annotations: {podsmith.dev/containers: [app]}
        ownerReferences: [{name: other}]
      spec:
        affinity: *affinity
        nodeSelector: {disk: ssd}
        containers: [{name: app, image: app, env: [{name: URL, value: $(REGION)}], volumeMounts: [{name: spin-ca, mountPath: /data}]}]
        volumes: [{name: spin-ca, emptyDir: {}}]
  - name: claims
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        annotations: {podsmith.dev/claims: [db], podsmith.dev/containers: [app]}
      spec:
        schedulingGates: [{name: other}]
        containers: [{name: app, image: app, env: [{name: A}], volumeMounts: [{name: data, mountPath: /data}]}]
        volumes: [{name: data, emptyDir: {}}]
  - name: FUSE
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        resources: {limits: {cpu: "100000"}}
        initContainers: [{name: prepare, image: app}]
        containers:
          - name: app
            image: app
            resources: {limits: {cpu: "1"}}
            volumeMounts: [{name: data, mountPath: /data, subPath: part}]
        volumes: &fuse [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: s3, bucket: b}}}]
  - name: FUSE with variables
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: app
            env: [{name: POD, value: web}]
            volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(POD)}]
        volumes: *fuse
  - name: FUSE with envFrom
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: app
            envFrom: [{configMapRef: {name: settings}}]
            volumeMounts: [{name: data, mountPath: /data, subPathExpr: $(POD)}]
        volumes: *fuse
  - name: FUSE with an inherited volume
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers: [{name: app, volumeMounts: [{name: token, mountPath: /token}, {name: data, mountPath: /data}]}]
        volumes: *fuse
  - name: serverless
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        labels: {serverless.fluid.io/inject: "true", app.poststart.fluid.io/inject: "true"}
        annotations: *prefetch
      spec: *fluid
  - name: serverful
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        labels: {fuse.serverful.fluid.io/inject: "true", fluid.io/dataset.photos.sched: required}
        annotations: *prefetch
      spec: *fluid
  - name: gang under Kueue
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        labels: {podsmith.dev/pod-group: train, kueue.x-k8s.io/podset: main}
        annotations: {podsmith.dev/min-members: "2"}
      spec:
        schedulerName: yunikorn
        resources: {requests: {cpu: "1"}}
        tolerations: [{key: spot, operator: Exists}]
        initContainers: [{name: prepare, resources: {limits: {cpu: "1"}}}]
        containers: [{name: app, resources: {limits: {cpu: "1"}}}]
  - name: bare pod with a list
    object:
      apiVersion: v1
      kind: Pod
      metadata:
        name: web
        annotations:
          podsmith.dev/instance-record: name=0
          podsmith.dev/instances:
            - name: only
              env: [{name: A, value: $(B)}]
              volumeMounts: [{name: data, mountPath: /data}]
              tolerations: [{key: spot, operator: Exists}]
              containers: [{name: app, image: other}]
      spec:
        tolerations: [{key: spot, value: "true"}]
        containers: [{name: app, image: app, env: [{name: A}, {name: B}], volumeMounts: [{name: data, mountPath: /data}]}]
        volumes: [{name: data, emptyDir: {}}]
  - name: new StatefulSet
    object:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: db
        annotations:
          podsmith.dev/instances:
            - name: big
              labels: {tier: big}
              resources: {limits: {example.com/gpu: "1"}}
              volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: fast}}]
      spec:
        replicas: 1000
        selector: {matchLabels: {app: db}, matchExpressions: [{key: app, operator: Exists}]}
        volumeClaimTemplates: [{metadata: {name: data}}]
        template:
          metadata: {labels: {app: db}}
          spec:
            containers: [{name: app, image: app}]
            volumes: [{name: cache, emptyDir: {}}]
  - name: updated Deployment
    update: true
    object:
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
        labels: {podsmith.dev/executor: spin}
        annotations:
          podsmith.dev/instances: [{name: spot, replicas: 1, image: other}]
          podsmith.dev/min-members: all
          volcano.sh/note: text
      spec:
        replicas: 1000
        selector: {matchLabels: {app: web}}
        template:
          metadata:
            labels: {app: web}
            annotations: {podsmith.dev/copied: [podsmith.dev/executor]}
          spec:
            schedulerName: volcano
            containers: [{name: app, image: app, env: [{name: A}]}]
  - name: updated Job with mistakes
    update: true
    object:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: batch}
      spec:
        template:
          spec:
            containers: [{name: app, image: app}]
            volumes: [{name: data, csi: {driver: fuse.podsmith.dev, volumeAttributes: {profile: unknown}}}]
  - name: claim
    object:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data-stored-0, labels: {app: stored}, annotations: {podsmith.dev/typo: text}}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - name: JobSet
    object:
      apiVersion: jobset.x-k8s.io/v1alpha2
      kind: JobSet
      metadata:
        name: train
        annotations:
          podsmith.dev/instances: [{name: first, image: other}]
          podsmith.dev/min-members: all
          volcano.sh/note: text
      spec:
        replicatedJobs: [{name: worker, template: {spec: {completionMode: Indexed, template: *role}}}]
  - name: PyTorchJob
    object:
      apiVersion: kubeflow.org/v1
      kind: PyTorchJob
      metadata: {name: train, annotations: {podsmith.dev/min-members: all}}
      spec:
        pytorchReplicaSpecs: {Worker: {replicas: 2, template: *role}}
