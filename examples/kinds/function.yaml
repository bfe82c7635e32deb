apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Function
metadata:
  name: gross
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    databaseRef: {name: shop}
    schemaRef: {name: orders}
    arg:
      - {name: net, type: numeric}
      - {name: rate, type: numeric, default: "0.2"}
    returns: numeric
    language: sql
    volatility: IMMUTABLE
    settings: {search_path: pg_catalog}
    body: SELECT net * (1 + rate)
