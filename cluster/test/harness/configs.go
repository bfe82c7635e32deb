package harness

import (
	"strings"
	"testing"
)

// DefaultConfig reads the config that the fixture's resources use.
func (f *Fixture) DefaultConfig() Object { return f.Get(f.Manifest("ProviderConfig", "default")) }

// NewClusterConfig creates a ClusterProviderConfig for the fixture's server, named after its namespace.
func (f *Fixture) NewClusterConfig(more string) Object {
	f.Helper()
	// Its references need the namespace in either scope.
	qualify := strings.NewReplacer("$NS", "namespace: "+f.NS).Replace
	u := f.Manifest("ClusterProviderConfig", f.NS, "metadata: {namespace: null}",
		"spec: {sslMode: disable, credentials: {source: Secret, secretRef: {name: admin, namespace: "+f.NS+"}}}", qualify(f.config), qualify(f.Config), more)
	f.Must(f.TryCreate(u))
	return u
}

// BothAdmins runs fn with a superuser as the admin, and with a limited one.
func BothAdmins(t *testing.T, fn func(*Fixture)) {
	t.Parallel()
	t.Run("Superuser", func(t *testing.T) { fn(Parallel(t, Setting{})) })
	t.Run("Limited", func(t *testing.T) { fn(Parallel(t, Setting{Limited: true})) })
}

// BothScopes runs fn with namespaced kinds, and with cluster-scoped ones.
func BothScopes(t *testing.T, fn func(*Fixture)) {
	t.Parallel()
	t.Run("Namespaced", func(t *testing.T) { fn(Parallel(t, Setting{})) })
	t.Run("Cluster", func(t *testing.T) { fn(Parallel(t, Setting{ClusterScope: true})) })
}
