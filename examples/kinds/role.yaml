# A group.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: readers
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    login: false
---
# A login with settings, and an extra key in its Secret.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: reports
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    login: true
    connectionLimit: 10
    validUntil: "2040-01-01"
    settings:
      work_mem: 64MB
    databaseSettings:
      - database: shop
        settings: {statement_timeout: 15s}
    connectionDatabase: shop
    connectionTemplates:
      DATABASE_URL: "{{ .uri }}"
  writeConnectionSecretToRef:
    name: reports-db
