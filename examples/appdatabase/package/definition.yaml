apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: appdatabases.platform.postgresql.crossplane.io
spec:
  group: platform.postgresql.crossplane.io
  scope: Namespaced
  names: {kind: AppDatabase, plural: appdatabases}
  versions:
    - name: v1alpha1
      served: true
      referenceable: true
      additionalPrinterColumns:
        - {name: DATABASE, type: string, jsonPath: .status.database}
      schema:
        openAPIV3Schema:
          type: object
          description: An AppDatabase is a database with an owner, a schema, and a read-write and a read-only login.
          properties:
            spec:
              type: object
              default: {}
              x-kubernetes-validations:
                - rule: has(self.database) == has(oldSelf.database)
                  message: database cannot be added or removed
              properties:
                database:
                  type: string
                  description: Name of the database, and the start of the names of its roles. Defaults to NAMESPACE_NAME, as names are shared by the whole server.
                  pattern: ^[A-Za-z0-9_.-]+$
                  maxLength: 52
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: database cannot change}
                schema:
                  type: string
                  description: Schema for the application's tables. It comes first in the search path.
                  default: app
                  pattern: ^[a-z_][a-z0-9_]*$
                  maxLength: 63
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: schema cannot change}
                    - {rule: "self != 'public' && !self.startsWith('pg_')", message: schema must be a new one}
                extensions:
                  type: array
                  description: Extensions to install in the schema public, with those that they need. One that is in use cannot be removed.
                  x-kubernetes-list-type: set
                  maxItems: 64
                  items: {type: string, pattern: "^[a-z0-9]([a-z0-9_-]*[a-z0-9])?$", maxLength: 63}
                migrator:
                  type: boolean
                  description: Whether migrations get a login of their own, which acts as the owner. The read-write login can then only read and write data. Defaults to false.
                readAllSchemas:
                  type: boolean
                  description: Whether the read-only login can read every schema, later ones too. Defaults to false, for just the application's schema.
                rotation:
                  type: object
                  description: When the passwords rotate, as for a Credential. Defaults to never.
                  x-kubernetes-validations:
                    - {rule: has(self.every) != has(self.schedule), message: set exactly one of every and schedule}
                  properties:
                    every: {type: string, description: "An interval, like 720h.", pattern: "^([0-9]+[smh])+$"}
                    schedule: {type: string, description: A cron expression.}
                    timeZone: {type: string, description: Time zone of the schedule.}
                rollout:
                  type: object
                  description: How pods move to a new password, as for a Credential.
                  properties:
                    maxUnavailable: {x-kubernetes-int-or-string: true}
                    drainDelay: {type: string}
                    drainTimeout: {type: string}
                    reloadDelay: {type: string}
                reconcilePolicy:
                  type: string
                  description: Policy of all the parts. When this is deleted, keep-data keeps the data and ends the logins, and detach-on-delete keeps both. The annotation postgresql.crossplane.io/reconcile-policy wins over it. Defaults to the Namespace's.
                  enum: [manage, skip, detach-on-delete, keep-data]
                providerConfigRef:
                  type: object
                  description: Config of the server.
                  default: {}
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: providerConfigRef cannot change}
                  properties:
                    kind: {type: string, enum: [ClusterProviderConfig, ProviderConfig], default: ClusterProviderConfig}
                    name: {type: string, default: default, maxLength: 253}
            status:
              type: object
              properties:
                database: {type: string, description: Name of the database on the server.}
                readWriteSecret: {type: string, description: "Secret of the application's login. Without a migrator, it acts as the owner."}
                readOnlySecret: {type: string, description: Secret of the login that can only read.}
                migratorSecret: {type: string, description: "Secret of the login for migrations, if there is one."}
