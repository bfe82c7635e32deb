# Readers see only the invoices of the tenant that their session names.
# It waits until a migration has made the table.
apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: RowSecurity
metadata:
  name: invoices
spec:
  providerConfigRef: {kind: ProviderConfig, name: default}
  forProvider:
    databaseRef: {name: shop}
    table: invoices
    policies:
      - name: own tenant
        command: SELECT
        rolesRefs: [{name: readers}]
        using: tenant_id = current_setting('app.tenant', true)::int
