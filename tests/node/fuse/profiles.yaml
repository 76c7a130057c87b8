# Profiles that show a folder of the node, so that a test sees both sides of the mount.
folder:
  namespaces: ["*"]
  parameters:
    folder: {}
    note: {default: ""}
  optionalSecretKeys: [PASSWORD]
  volumes: &volumes [{name: srv, hostPath: {path: /srv}}]
  container:
    image: localhost/bindfs:1
    command: [/opt/bindfs/ld-linux-x86-64.so.2, --library-path, /opt/bindfs, /opt/bindfs/bindfs]
    args: [-f, -o, "fsname=note:$(PARAM_NOTE)", "/srv/$(PARAM_FOLDER)", "$(MOUNT_PATH)"]
    volumeMounts: &mounts [{name: srv, mountPath: /srv}]
slow:
  namespaces: ["*"]
  parameters:
    folder: {}
  volumes: *volumes
  container:
    image: registry.example/fuse-tools:1
    command: [sh, -c, 'sleep 10 && exec bindfs -f "/srv/$PARAM_FOLDER" "$MOUNT_PATH"']
    volumeMounts: *mounts
silent:
  namespaces: ["*"]
  parameters:
    folder: {}
  mountTimeoutSeconds: 2
  container: {image: "localhost/busybox:1", command: [sleep, "86400"]}
gocryptfs:
  namespaces: ["*"]
  container:
    image: registry.example/fuse-tools:1
    command: [sh, -c, 'mkdir /tmp/sealed && exec gocryptfs -fg -zerokey -plaintextnames -allow_other /tmp/sealed "$MOUNT_PATH"']
