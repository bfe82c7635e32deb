apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ReplicationSlot
metadata: {name: it, namespace: shop, generation: 2}
status:
  conditions:
    - {type: Synced, status: "False", reason: SlotLost, observedGeneration: 2}
