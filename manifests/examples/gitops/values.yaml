image:
  registry: registry.example
config:
  namespaceSelector:
    matchLabels: {example.com/podsmith: "true"}
  plugins:
    runtime-class:
      executors:
        gpu: {runtimeClassName: nvidia}
