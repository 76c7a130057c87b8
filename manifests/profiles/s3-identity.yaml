# S3 through rclone, with the role of the pod's service account (IRSA or EKS Pod Identity) and no keys. Copy the profile
# into your config, and set its namespaces.
apiVersion: podsmith.dev/v1
kind: Config
plugins:
  fuse-sidecar:
    profiles:
      s3-identity:
        namespaces: [demo]
        parameters:
          bucket: {pattern: "[a-z0-9][a-z0-9.-]{2,62}"}
          prefix: {default: "", description: a folder in the bucket}
          region: {default: "", pattern: "[a-z0-9-]+"}
          endpoint: {default: "", pattern: 'https?://[^\s]+', description: the URL of a private endpoint}
        # EKS adds these to the app's container, and may do so before the sidecar exists.
        inherit:
          env:
            - AWS_ROLE_ARN
            - AWS_WEB_IDENTITY_TOKEN_FILE
            - AWS_CONTAINER_CREDENTIALS_FULL_URI
            - AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE
            - AWS_REGION
            - AWS_DEFAULT_REGION
            - AWS_STS_REGIONAL_ENDPOINTS
            - AWS_ENDPOINT_URL_STS
          volumes: [aws-iam-token, eks-pod-identity-token]
        maxResources: {cpu: 4, memory: 4Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":s3:$(PARAM_BUCKET)/$(PARAM_PREFIX)", "$(MOUNT_PATH)"]
          args:
            - --read-only=$(MOUNT_READ_ONLY)
            - --config=
            - --s3-env-auth
            - --s3-no-check-bucket
            - --s3-provider=AWS
            - --s3-endpoint=$(PARAM_ENDPOINT)
            - --s3-region=$(PARAM_REGION)
            # Without these two, provider AWS mounts an http:// endpoint but fails every small upload. rclone still
            # sends each upload's MD5.
            - --s3-use-data-integrity-protections=false
            - --s3-use-unsigned-payload=true
          env:
            # A pod without a role does not get the node's own.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
