namespace: shop
resources:
  - ../../base
  - route.yaml
replicas:
  - {name: web, count: 3}
