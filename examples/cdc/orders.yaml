# A consumer of the changes to the table orders, in the quickstart's database.
# See docs/change-data-capture.md.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Publication
metadata:
  name: cdc
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    database: shop
    tables: [public.orders]
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: ReplicationSlot
metadata:
  name: cdc
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    database: shop
    plugin: pgoutput
    failover: true # It needs PostgreSQL 17.
---
# It holds the consumer's rights, and cannot log in itself.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata:
  name: cdc
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    replication: true
---
# For the first snapshot.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Grant
metadata:
  name: cdc-orders
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    roleRef: {name: cdc}
    database: shop
    schema: public
    objectType: table
    objects: [orders]
    privileges: [SELECT]
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Credential
metadata:
  name: cdc
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  roleRef: {name: cdc}
  database: shop
  replication: true
  secretName: cdc-db
  rotation: {every: 720h}
