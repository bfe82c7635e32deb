# A service with an owner, a migrator, an application and analysts.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: shop-owner}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider: {name: shop_owner}
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: shop-migrator}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider: {name: shop_migrator, login: true, roles: [shop_owner], assumeRole: shop_owner, connectionDatabase: shop}
  writeConnectionSecretToRef: {name: shop-migrator}
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: shop-app}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider: {name: shop_app, login: true, connectionDatabase: shop}
  writeConnectionSecretToRef: {name: shop-app}
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: analysts}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider: {}
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Database
metadata: {name: shop}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider: {ownerRef: {name: shop-owner}}
---
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: DatabaseAccess
metadata: {name: shop}
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    databaseRef: {name: shop}
    access:
    - {roleRef: {name: shop-app}, profile: write}
    - {roleRef: {name: analysts}, profile: read, except: [app.cards]}
    public: Closed
    expect:
    - {table: app.cards, privilege: SELECT, only: [shop_app]}
