# Resources as provider-sql leaves them in the cluster. madeByProviderSQL is what they stand for.
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: legacy}
spec:
  sslMode: disable
  credentials: {source: PostgreSQLConnectionSecret, connectionSecretRef: {namespace: $NS, name: rds}, secretKeyMapping: {username: master}}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Role
metadata: {name: shop-app, annotations: {crossplane.io/external-name: Shop App}}
spec:
  providerConfigRef: {name: legacy}
  forProvider:
    connectionLimit: 40
    privileges: {login: true, inherit: true, superUser: false, createDb: true, createRole: false, replication: false, bypassRls: false}
    configurationParameters: [{name: statement_timeout, value: "'30s'"}, {name: search_path, value: '"$user",Sales'}]
  writeConnectionSecretToRef: {namespace: $NS, name: shop-app}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Role
metadata: {name: readers}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {privileges: {login: false}}
  writeConnectionSecretToRef: {namespace: $NS, name: readers}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Database
metadata: {name: shop}
spec:
  deletionPolicy: Orphan
  providerConfigRef: {name: legacy}
  forProvider: {owner: admin, encoding: UTF8, lcCollate: C, lcCType: C, tablespace: pg_default, allowConnections: true, connectionLimit: -1, isTemplate: false}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Schema
metadata: {name: sales, annotations: {crossplane.io/external-name: Sales}}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {database: shop, databaseRef: {name: shop}, role: admin, revokePublicOnSchema: true, dropBehavior: RESTRICT}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Extension
metadata: {name: trigrams}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {extension: pg_trgm, database: shop, schema: Sales}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Grant
metadata: {name: connect}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {role: Shop App, roleRef: {name: shop-app}, database: shop, privileges: [CONNECT, TEMP], revokePublicOnDb: true}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Grant
metadata: {name: read}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {role: Shop App, database: shop, schema: Sales, tables: [orders, items, audit], privileges: [SELECT]}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Grant
metadata: {name: write}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {role: Shop App, database: shop, schema: Sales, tables: [orders, items], privileges: [INSERT, UPDATE]}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: Grant
metadata: {name: total}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {role: Shop App, database: shop, schema: Sales, routines: [{name: total, args: [INT4, text]}], privileges: [ALL], withOption: GRANT}
---
apiVersion: postgresql.sql.crossplane.io/v1alpha1
kind: DefaultPrivileges
metadata: {name: read}
spec:
  providerConfigRef: {name: legacy}
  forProvider: {role: readers, targetRole: admin, database: shop, schema: Sales, objectType: table, privileges: [SELECT]}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: ClusterProviderConfig
metadata: {name: shared}
spec:
  sslMode: disable
  defaultDatabase: postgres
  credentials: {source: PostgreSQLConnectionSecret, connectionSecretRef: {namespace: $NS, name: rds}, secretKeyMapping: {username: master}}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: own, namespace: $NS}
spec:
  sslMode: disable
  credentials: {source: PostgreSQLConnectionSecret, connectionSecretRef: {name: rds}, secretKeyMapping: {username: master}}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: reports, namespace: $NS}
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: shared}
  forProvider: {privileges: {login: true}}
  writeConnectionSecretToRef: {name: reports}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: etl, namespace: $NS}
spec:
  providerConfigRef: {kind: ProviderConfig, name: own}
  forProvider: {privileges: {login: true}, passwordSecretRef: {name: chosen, key: etl}}
  writeConnectionSecretToRef: {name: etl}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Grant
metadata: {name: reports-read, namespace: $NS}
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: shared}
  forProvider: {role: reports, roleRef: {name: reports}, memberOf: readers, withOption: ADMIN, withInherit: false}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Grant
metadata: {name: etl-columns, namespace: $NS}
spec:
  providerConfigRef: {kind: ProviderConfig, name: own}
  forProvider: {role: etl, database: shop, schema: Sales, tables: [orders], columns: [id], privileges: [SELECT, UPDATE]}
---
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Grant
metadata: {name: etl-audit, namespace: $NS}
spec:
  providerConfigRef: {kind: ProviderConfig, name: own}
  forProvider: {role: etl, database: shop, schema: Sales, tables: [audit], privileges: [TRUNCATE]}
---
# This one is for a role and a table that cluster-scoped Grants have too.
apiVersion: postgresql.sql.m.crossplane.io/v1alpha1
kind: Grant
metadata: {name: purge, namespace: $NS}
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: shared}
  forProvider: {role: Shop App, database: shop, schema: Sales, tables: [items], privileges: [DELETE]}
