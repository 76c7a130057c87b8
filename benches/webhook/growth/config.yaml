apiVersion: podsmith.dev/v1
kind: Config
plugins:
  runtime-class:
    executors:
      spin:
        runtimeClassName: spin
        command: ["/"]
        env: [{name: REGION, value: west}]
        caCertSecret: bundle
  fluid:
    enabled: true
    pluginsProfile: |
      plugins:
        serverful:
          withDataset: [FilePrefetcher, RequireNodeWithFuse, NodeAffinityWithCache, MountPropagationInjector, DatasetUsageInjector]
        serverless:
          withDataset: [FilePrefetcher, FuseSidecar, DatasetUsageInjector]
      pluginConfig:
        - name: NodeAffinityWithCache
          args: |
            preferred: [{name: fluid.io/node, weight: 100}]
            required: [fluid.io/node]
  fuse-sidecar:
    profiles:
      s3:
        namespaces: [demo]
        parameters: {bucket: {}}
        inherit: {env: [POD], volumes: ["token*"]}
        container: {image: rclone, command: [rclone, mount, "$(PARAM_BUCKET)", "$(MOUNT_PATH)"]}
  claims:
    enabled: true
    namespaces: [demo]
