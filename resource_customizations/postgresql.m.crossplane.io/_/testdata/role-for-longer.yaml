apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: it, namespace: shop, generation: 2, creationTimestamp: "2029-12-01T09:30:00Z"}
status:
  atProvider: {login: true, validUntil: "2029-12-31 09:30:01+00"}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
