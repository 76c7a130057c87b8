repos:
  - repo: https://git.example/platform/podsmith.git
    rev: v0.2.0
    hooks:
      - id: podsmith-check
        files: ^values\.yaml$
      - id: podsmith-mutate
        files: ^apps/
        args: [--strict, --config=values.yaml, --cluster-file=apps/namespace.yaml]
