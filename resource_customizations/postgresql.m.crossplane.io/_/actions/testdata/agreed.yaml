apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ReplicationSlot
metadata: {name: it, namespace: shop, generation: 2, annotations: {postgresql.crossplane.io/recreate-slot: "2030-01-10T12:00:00Z"}}
status:
  conditions:
    - {type: Synced, status: "False", reason: SlotLost, observedGeneration: 2}
