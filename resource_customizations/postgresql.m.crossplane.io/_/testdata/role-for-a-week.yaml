apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: it, namespace: shop, generation: 2, creationTimestamp: "2030-01-09T09:00:00Z"}
status:
  atProvider: {login: true, validUntil: "2030-01-16 09:00:00+00"}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
