apiVersion: podsmith.dev/v1
kind: Config
plugins:
  runtime-class:
    executors:
      spin: {runtimeClassName: wasmtime-spin-v2, command: ["/"]}
      gpu: {runtimeClassName: nvidia}
  fuse-sidecar:
    profiles:
      s3:
        namespaces: [demo]
        parameters:
          bucket: {pattern: "[a-z0-9.-]{3,63}"}
          prefix: {default: ""}
        secretKeys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
        container:
          image: rclone/rclone:1.68
          command: [rclone, mount, ":s3:$(PARAM_BUCKET)/$(PARAM_PREFIX)", "$(MOUNT_PATH)", --allow-other, --s3-env-auth]
          env: [{name: AWS_EC2_METADATA_DISABLED, value: "true"}]
