apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Database
metadata:
  name: warehouse
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    ownerRef: {name: shop}
    encoding: UTF8
    icuLocale: en-GB # It needs PostgreSQL 15.
    settings:
      timezone: UTC
