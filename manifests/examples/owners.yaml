apiVersion: podsmith.dev/v1
kind: Config
owners:
  - {apiVersion: example.com/v1, kind: Simulation, resource: simulations, ordinalLabel: example.com/rank}
