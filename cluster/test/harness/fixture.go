package harness

import (
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// A Setting is what a fixture's server and config are like.
type Setting struct {
	ClusterScope bool
	Version      tools.Set
	// Limited logs in as a role with only CREATEROLE and CREATEDB.
	Limited bool
	// TLS logs in with a client certificate, over verify-full.
	TLS bool
	// Postgres adds to the server's options. If it imitates a service, that service's admin is the default login.
	Postgres stack.PostgresOptions
	// BehindFront and BehindPooler point the Secret admin at a front or a
	// PgBouncer. With both, the front stands before the pooler.
	BehindFront  *pgtest.FrontOptions
	BehindPooler *stack.PgBouncerOptions
	// Config is YAML to merge into each config of either sort, as in "spec: {driftInterval: 0}".
	Config string
	// config is what the fixture itself needs there. Config overrides it.
	config string
}

// A Fixture is a namespace, a PostgreSQL server, and a config that joins them.
type Fixture struct {
	pgtest.Server
	Setting
	NS      string
	Created *Objects
	// Front and Pooler are nil unless the setting asks for them.
	Front  *pgtest.Front
	Pooler *stack.PgBouncer
	// shared is the ClusterProviderConfig that a tenant's resources use.
	shared string
}

// Objects are the resources that a fixture removes at the end.
type Objects struct {
	sync.Mutex
	All []Object
}

var fixtures atomic.Int32

// Parallel is NewFixture for a test that leaves the provider running.
func Parallel(t *testing.T, s Setting) *Fixture {
	t.Helper()
	t.Parallel()
	return NewFixture(t, s)
}

// Alone is NewFixture for a test that starts the provider itself. None runs until then.
func Alone(t *testing.T, s Setting) *Fixture {
	t.Helper()
	StopProvider(t)
	return NewFixture(t, s)
}

// NewFixture starts a server, and makes a namespace with a config for it.
func NewFixture(t *testing.T, s Setting) *Fixture {
	t.Helper()
	startIfDue(t)
	f := &Fixture{Server: pgtest.Server{T: t}, Setting: s, Created: &Objects{}}
	if s.TLS {
		return f.withTLS()
	}
	f.Server = f.newServer(f.Postgres)
	credentials := f.PG.AdminCredentials()
	if s.Limited {
		f.AddLimitedAdmin()
		credentials["username"], credentials["password"] = pgtest.LimitedAdmin, pgtest.LimitedPassword
	}
	f.interpose(credentials)
	return f.join(credentials)
}

func (f *Fixture) newServer(o stack.PostgresOptions) pgtest.Server {
	f.Helper()
	if f.Version.Name != "" {
		o.Version = f.Version
	}
	return pgtest.Start(f.T, Local, o)
}

// join makes the fixture's namespace and config.
func (f *Fixture) join(credentials map[string]string) *Fixture {
	f.Helper()
	f.NS = fmt.Sprintf("t%d", fixtures.Add(1))
	f.Must(Local.Client.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.NS}}))
	f.Cleanup(f.removeAll)
	f.SetSecret("admin", credentials)
	f.NewConfig("default", "")
	return f
}

// Neighbour is another namespace and config for the same server.
func (f *Fixture) Neighbour(clusterScope bool, overrides map[string]string) *Fixture {
	f.Helper()
	n := &Fixture{Server: f.Server, Setting: f.Setting, Front: f.Front, Pooler: f.Pooler, Created: &Objects{}}
	n.ClusterScope = clusterScope
	credentials := f.Secret("admin")
	maps.Copy(credentials, overrides)
	return n.join(credentials)
}

// In is the same fixture, for a subtest.
func (f *Fixture) In(t *testing.T) *Fixture {
	sub := *f
	sub.T = t
	return &sub
}

// AsAdmin runs statements as the role that the provider logs in with.
func (f *Fixture) AsAdmin(database string, statements ...string) {
	f.Helper()
	f.SQLIn(database, append([]string{"SET ROLE " + f.roleOf(f.Secret("admin")["username"])}, statements...)...)
}

// AwaitLogin waits until a password works.
func (f *Fixture) AwaitLogin(role, password string) {
	f.Helper()
	f.Eventually(func() string {
		if !f.CanLogIn(role, password, "postgres") {
			return fmt.Sprintf("%s cannot log in with %q", role, password)
		}
		return ""
	})
}

// FindSecret reads a Secret, and returns nil if there is none.
func (f *Fixture) FindSecret(name string) *corev1.Secret {
	f.Helper()
	s := &corev1.Secret{}
	if err := Local.Client.Get(f.Context(), client.ObjectKey{Namespace: f.NS, Name: name}, s); err != nil {
		f.Must(client.IgnoreNotFound(err))
		return nil
	}
	return s
}

// Secret returns the data of a Secret that must exist.
func (f *Fixture) Secret(name string) map[string]string {
	f.Helper()
	s, data := f.FindSecret(name), map[string]string{}
	if s == nil {
		f.Fatalf("there is no Secret %s", name)
	}
	for k, v := range s.Data {
		data[k] = string(v)
	}
	return data
}

// SetSecret creates a Secret, or replaces its data.
func (f *Fixture) SetSecret(name string, data map[string]string) {
	f.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: name}, Data: map[string][]byte{}}
	for k, v := range data {
		s.Data[k] = []byte(v)
	}
	if f.FindSecret(name) == nil {
		f.Must(Local.Client.Create(f.Context(), s))
		return
	}
	f.Must(Local.Client.Update(f.Context(), s))
}

// DeleteSecret deletes a Secret that must exist.
func (f *Fixture) DeleteSecret(name string) {
	f.Helper()
	f.Must(Local.Client.Delete(f.Context(), f.FindSecret(name)))
}
