apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Publication
metadata: {name: it, namespace: shop, generation: 2}
status:
  atProvider: {tablesWithoutReplicaIdentity: [public.a, public.b]}
  conditions:
    - {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 2}
    - {type: Ready, status: "True", reason: Available, observedGeneration: 2}
