apiVersion: podsmith.dev/v1
kind: Config
plugins:
  fuse-sidecar:
    profiles:
      s3:
        namespaces: [demo, "team-*"]
        parameters:
          bucket: {pattern: "[a-z0-9.-]{3,63}"}
          provider: {enum: [AWS, Other], default: AWS}
          endpoint: {default: ""}
        secretKeys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
        maxResources: {memory: 4Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":s3:$(PARAM_BUCKET)", "$(MOUNT_PATH)", --allow-other]
          args:
            - --s3-env-auth
            - --s3-provider=$(PARAM_PROVIDER)
            - --s3-endpoint=$(PARAM_ENDPOINT)
            - --s3-use-data-integrity-protections=false
            - --s3-use-unsigned-payload=true
          env: [{name: AWS_EC2_METADATA_DISABLED, value: "true"}]
