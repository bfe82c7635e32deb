# The admin logs in to Cloud SQL with the service account of the provider's pod.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ClusterProviderConfig
metadata:
  name: cloudsql
spec:
  host: 10.20.0.3
  username: crossplane@my-project.iam
  credentials:
    source: Google
  sslMode: verify-ca # The certificate does not name the address, but its CA is the instance's own.
  caSecretRef: {namespace: crossplane-system, name: cloudsql-ca, key: ca.crt}
  tenancy:
    trustedNamespaces: {names: [default]} # A confined namespace may name only roles that it made.
---
# A group holds the application's rights. Give it Grants as usual.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: orders
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: cloudsql}
  forProvider:
    login: false
---
# Cloud SQL's API makes the application's user. This waits until it exists.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: GrantRole
metadata:
  name: orders
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: cloudsql}
  forProvider:
    role: orders@my-project.iam
    grantRoleRef: {name: orders}
