package harness

import (
	"fmt"
)

// WithTables gives a database app whose schema s, with tables a and b, belongs to owner.
func WithTables(f *Fixture) *Fixture {
	f.Helper()
	f.AddTables(f.Secret("admin")["username"])
	return f
}

// WithPassword is the forProvider of a Role that logs in with the Secret pw.
const WithPassword = "login: true, passwordSecretRef: {name: pw, key: pw, $NS}"

// LimitOf is a query for the connection limit of the role $1.
const LimitOf = "SELECT rolconnlimit FROM pg_roles WHERE rolname = $1"

// PolicyKey is the annotation that sets a reconcile policy.
const PolicyKey = "postgresql.crossplane.io/reconcile-policy"

// WithPolicy is the part of a manifest that sets a reconcile policy.
func WithPolicy(value string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %q}}", PolicyKey, value)
}

// ASubscriber starts the forProvider of a Subscription to the server of NewPublisher.
const ASubscriber = "publications: [stock], conninfoSecretRef: {name: publisher, key: it}, "

// WithSecret is the part of a manifest that asks for the connection Secret conn.
const WithSecret = "spec: {writeConnectionSecretToRef: {name: conn, $NS}}"
