apiVersion: podsmith.dev/v1
kind: Config
plugins:
  runtime-class:
    executors:
      spin: {runtimeClassName: wasm, command: ["/"], env: [{name: FROM_EXECUTOR, value: "1"}]}
  fuse-sidecar:
    # Configs of podsmith 0.1 have these two.
    helperImage: registry.example/podsmith:1
    helperResources: {limits: {cpu: 1}}
    profiles:
      s3:
        namespaces: [ml, "team-*"]
        parameters:
          bucket: {pattern: "[a-z0-9.-]{3,63}", description: where the files are}
          prefix: {default: ""}
          retries: {type: integer, default: 3, minimum: 1, maximum: 10}
          path-style: {type: boolean, default: false}
          tier: {enum: [hot, cold], default: hot}
        secretKeys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
        optionalSecretKeys: [AWS_SESSION_TOKEN]
        secretFiles: [ca.crt]
        imagePullSecrets: [{name: registry}]
        volumes: [{name: cache, emptyDir: {}}]
        maxResources: {memory: 2Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":s3:$(PARAM_BUCKET)/$(PARAM_PREFIX)", "$(MOUNT_PATH)"]
          args: [--allow-other]
          volumeMounts: [{name: cache, mountPath: /cache}]
      plain:
        namespaces: ["team-*"]
        container: {image: "plain:1", command: [plainfs, "$(MOUNT_PATH)"]}
      sized:
        namespaces: ["team-*"]
        container:
          image: plain:1
          command: [plainfs, "$(MOUNT_PATH)"]
          resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 1, memory: 1Gi}}
      special:
        namespaces: ["team-*"]
        mountWith: descriptor
        inherit: {env: [ROLE, UNSET], volumes: [tok*]}
        volumes: [{name: tools, hostPath: {path: /opt/tools}}]
        container:
          image: plain:1
          command: [plainfs, "$(MOUNT_PATH)"]
          runAsUser: 77
          volumeMounts: [{name: tools, mountPath: /usr/local}]
