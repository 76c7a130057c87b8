# S3, WebDAV and SFTP through rclone. Copy the profiles that you need into your config, and set their namespaces.
#
# They run without rclone's write cache, so a file is on the server when close() returns, and files are written from
# start to end. A write cache allows more, but loses what it has not uploaded when the pod ends.
apiVersion: podsmith.dev/v1
kind: Config
plugins:
  fuse-sidecar:
    profiles:
      s3:
        namespaces: [demo]
        parameters:
          bucket: {pattern: "[a-z0-9][a-z0-9.-]{2,62}"}
          prefix: {default: "", description: a folder in the bucket}
          provider: {default: AWS, pattern: "[A-Za-z0-9]+", description: "rclone's name for it, such as Minio, Ceph or Other"}
          endpoint: {default: "", pattern: 'https?://[^\s]+', description: the URL of a service other than AWS}
          region: {default: "", pattern: "[a-z0-9-]+"}
        secretKeys: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY]
        optionalSecretKeys: [AWS_SESSION_TOKEN]
        maxResources: {cpu: 4, memory: 4Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":s3:$(PARAM_BUCKET)/$(PARAM_PREFIX)", "$(MOUNT_PATH)"]
          args:
            - --allow-other
            - --read-only=$(MOUNT_READ_ONLY)
            - --config=
            - --s3-env-auth
            - --s3-no-check-bucket
            - --s3-provider=$(PARAM_PROVIDER)
            - --s3-endpoint=$(PARAM_ENDPOINT)
            - --s3-region=$(PARAM_REGION)
            # Without these two, provider AWS mounts an http:// endpoint but fails every small upload. rclone still
            # sends each upload's MD5.
            - --s3-use-data-integrity-protections=false
            - --s3-use-unsigned-payload=true
          env:
            # A volume without a Secret does not get the node's own role.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}

      webdav:
        namespaces: [demo]
        parameters:
          url: {pattern: 'https?://[^\s]+'}
          path: {default: "", description: a folder on the server}
          vendor: {default: other, enum: [other, nextcloud, owncloud, sharepoint, rclone]}
        # The password is what `rclone obscure` prints.
        optionalSecretKeys: [RCLONE_WEBDAV_USER, RCLONE_WEBDAV_PASS, RCLONE_WEBDAV_BEARER_TOKEN]
        maxResources: {cpu: 4, memory: 4Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":webdav:$(PARAM_PATH)", "$(MOUNT_PATH)"]
          args:
            - --allow-other
            - --read-only=$(MOUNT_READ_ONLY)
            - --config=
            - --webdav-url=$(PARAM_URL)
            - --webdav-vendor=$(PARAM_VENDOR)

      sftp:
        namespaces: [demo]
        parameters:
          host: {pattern: "[A-Za-z0-9][A-Za-z0-9.-]*"}
          port: {type: integer, default: 22, minimum: 1, maximum: 65535}
          user: {pattern: "[A-Za-z0-9_][A-Za-z0-9._-]*"}
          path: {default: "", description: "a folder on the server; by default, the user's home"}
        secretFiles: [ssh-privatekey, known_hosts]
        maxResources: {cpu: 4, memory: 4Gi}
        container:
          image: rclone/rclone:1.73
          command: [rclone, mount, ":sftp:$(PARAM_PATH)", "$(MOUNT_PATH)"]
          args:
            - --allow-other
            - --read-only=$(MOUNT_READ_ONLY)
            - --config=
            - --sftp-host=$(PARAM_HOST)
            - --sftp-port=$(PARAM_PORT)
            - --sftp-user=$(PARAM_USER)
            - --sftp-key-file=$(SECRET_PATH)/ssh-privatekey
            - --sftp-known-hosts-file=$(SECRET_PATH)/known_hosts
            - --sftp-shell-type=none
