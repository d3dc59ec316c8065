resources:
  - workloads.yaml
  - policies.yaml
