apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: GrantRole
metadata: {name: it, namespace: shop, generation: 2}
status:
  atProvider: {expired: true}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
