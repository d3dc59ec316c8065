namespace: shop-staging
resources:
  - ../../base
