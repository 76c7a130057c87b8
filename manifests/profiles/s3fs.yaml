# S3 through s3fs, which can also append to files and change them in place. Copy the profile into your config, and set
# its namespaces and its image: s3fs publishes none, so build the Containerfile beside this file.
#
# s3fs keeps each open file in the container's /tmp. An emptyDir there could limit that, but `kubectl drain` would then
# need --delete-emptydir-data.
apiVersion: podsmith.dev/v1
kind: Config
plugins:
  fuse-sidecar:
    profiles:
      s3fs:
        namespaces: [demo]
        # s3fs splits its options at commas, so no pattern allows one.
        parameters:
          bucket: {pattern: "[a-z0-9][a-z0-9.-]{2,62}"}
          prefix: {default: "", pattern: "[A-Za-z0-9._/=-]+", description: a folder in the bucket}
          endpoint: {default: "https://s3.amazonaws.com", pattern: "https?://[A-Za-z0-9.:/_-]+"}
          region: {default: us-east-1, pattern: "[a-z0-9-]+"}
        secretKeys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
        maxResources: {cpu: 4, memory: 4Gi}
        container:
          image: registry.example/fuse-tools:1
          command: [s3fs, "$(PARAM_BUCKET):/$(PARAM_PREFIX)", "$(MOUNT_PATH)", -f]
          args:
            - -o
            - url=$(PARAM_ENDPOINT),endpoint=$(PARAM_REGION),use_path_request_style,allow_other,umask=0000
