# Reading all tables and views of a schema, later ones included.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Grant
metadata:
  name: readers-tables
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    roleRef: {name: readers}
    databaseRef: {name: shop}
    schemaRef: {name: orders}
    objectType: table
    privileges: [SELECT]
---
# An empty list revokes: this closes a database to everyone without a Grant.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Grant
metadata:
  name: warehouse-closed
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    role: public
    databaseRef: {name: warehouse}
    objectType: database
    privileges: []
---
# All tables but some, on which the role then holds nothing.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Grant
metadata:
  name: readers-public
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    roleRef: {name: readers}
    databaseRef: {name: shop}
    schema: public
    objectType: table
    except: [cards, "tmp_*"]
    privileges: [SELECT]
---
# A parameter belongs to the whole server, so this needs no database. It needs PostgreSQL 15.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Grant
metadata:
  name: reports-timing
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    roleRef: {name: reports}
    objectType: parameter
    objects: [track_io_timing]
    privileges: [SET]
