apiVersion: meta.pkg.crossplane.io/v1
kind: Configuration
metadata:
  name: configuration-appdatabase
  annotations:
    meta.crossplane.io/description: An application's database, roles and Secrets on a shared PostgreSQL server.
spec:
  # It needs provider-postgresql and function-go-templating. They are not under
  # dependsOn, as that would have to name the registry that you keep them in.
  crossplane:
    version: ">=v2.0.0-0"
