# Readers see all of the warehouse but the salaries, and nobody else may.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: DatabaseAccess
metadata:
  name: warehouse
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    databaseRef: {name: warehouse}
    access:
      - roleRef: {name: readers}
        profile: read
        except: [public.salaries]
    expect:
      - {table: public.salaries, privilege: SELECT, only: []}
