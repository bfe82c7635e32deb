# The admin logs in to Azure with the workload identity of the provider's pod.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ClusterProviderConfig
metadata:
  name: azure
spec:
  host: shop.postgres.database.azure.com
  username: crossplane
  credentials:
    source: Azure
  tenancy:
    trustedNamespaces: {names: [default]} # A confined namespace may not use SecurityLabel.
---
# An application that logs in with Entra ID too. It has no password, and so no Secret.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: orders
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: azure}
  forProvider:
    login: true
---
# The label ties the role to the object ID of the application's identity.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: SecurityLabel
metadata:
  name: orders
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: azure}
  forProvider:
    labelProvider: pgaadauth
    objectType: role
    objectName: orders
    label: aadauth,oid=00000000-0000-0000-0000-000000000000,type=service
