apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {example.com/podsmith: "true"}
