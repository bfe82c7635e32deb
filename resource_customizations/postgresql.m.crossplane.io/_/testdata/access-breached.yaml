apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: DatabaseAccess
metadata: {name: it, namespace: shop, generation: 2}
status:
  atProvider: {undeclaredCount: 2, breaches: ["a can SELECT app.cards: staff has SELECT", "b can SELECT app.cards: b has SELECT"]}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
