# The admin logs in to RDS with the IAM role of the provider's pod.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ClusterProviderConfig
metadata:
  name: rds
spec:
  host: shop.abcdefghijkl.eu-west-1.rds.amazonaws.com
  username: crossplane
  credentials:
    source: AWS
    aws: {region: eu-west-1}
  caSecretRef: {namespace: crossplane-system, name: rds-ca, key: ca.crt}
  tenancy:
    trustedNamespaces: {names: [default]} # A confined namespace may not grant rds_iam.
---
# An application that logs in with IAM too. It has no password, and so no Secret.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: orders
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: rds}
  forProvider:
    login: true
    roles: [rds_iam]
