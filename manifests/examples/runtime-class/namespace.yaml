# For `podsmith mutate --cluster-file`: the config selects namespaces by label, so it has to know this one's labels.
apiVersion: v1
kind: Namespace
metadata:
  name: default
