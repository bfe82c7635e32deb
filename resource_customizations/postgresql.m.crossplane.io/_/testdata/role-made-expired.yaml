apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: it, namespace: shop, generation: 2, creationTimestamp: "2029-01-01T00:00:00Z"}
status:
  atProvider: {login: true, validUntil: "2001-01-01 00:00:00+00"}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
