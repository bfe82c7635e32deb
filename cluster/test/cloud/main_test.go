// Package cloud tests admin logins with the tokens of AWS, Google and Azure, on mocks of those clouds.
package cloud

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/cloudtest"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// startProvider gives the provider an identity in each cloud, and no way to any real one.
func startProvider(t *testing.T, life time.Duration, args ...string) *cloudtest.Cloud {
	t.Helper()
	cloud := cloudtest.Start(t, life)
	harness.RestartProviderIn(t, slices.Concat(cloud.Environment(), cloud.IRSA(), cloud.AzureIdentity(), cloudtest.Fence(t)), append(args, "--debug")...)
	return cloud
}

// A fixture has a server whose admin, who is no superuser, logs in with tokens.
type fixture struct {
	*harness.Fixture
	cloud *cloudtest.Cloud
	front *cloudtest.Front
	admin string
}

// newFixture leaves the namespace without a config.
func newFixture(t *testing.T, cloud *cloudtest.Cloud, s harness.Setting, admin string) fixture {
	t.Helper()
	s.Postgres.Files = map[string][]byte{"pg_hba.conf": fmt.Appendf(nil, "host all %q all trust\nhost all all all scram-sha-256\n", admin)}
	f := fixture{Fixture: harness.NewFixture(t, s), cloud: cloud, admin: admin}
	f.front = cloud.Front(fmt.Sprint(f.PG.Host, ":", f.PG.Port))
	f.Delete(f.DefaultConfig())
	f.SQL(fmt.Sprintf("CREATE ROLE %q LOGIN CREATEROLE CREATEDB", admin))
	f.SetSecret("ca", map[string]string{"ca.crt": cloud.CA()})
	return f
}

// newConfig creates the default config, with these fields in its credentials.
func (f fixture) newConfig(credentials string, more ...string) harness.Object {
	f.Helper()
	spec := fmt.Sprintf("spec: {host: 127.0.0.1, port: %d, username: %q, caSecretRef: {name: ca, key: ca.crt, $NS}, credentials: {%s}}", f.front.Port, f.admin, credentials)
	u := f.Manifest("ProviderConfig", "default", append([]string{spec}, more...)...)
	f.Must(f.TryCreate(u))
	return u
}

func (f fixture) events() []corev1.Event {
	f.Helper()
	events := &corev1.EventList{}
	f.Must(harness.Local.Client.List(f.Context(), events))
	return events.Items
}

// neverFailed relies on the warning that each failed reconcile leaves.
func (f fixture) neverFailed(resources []harness.Object) {
	f.Helper()
	// Events are sent in order, so none is on its way once the last resource's has come.
	last := resources[len(resources)-1]
	f.Eventually(func() string {
		if !slices.ContainsFunc(f.events(), func(e corev1.Event) bool {
			return e.InvolvedObject.UID == last.GetUID() && e.Reason == "CreatedExternalResource"
		}) {
			return "no event says that " + last.GetName() + " was created"
		}
		return ""
	})
	for _, e := range f.events() {
		if e.Type == corev1.EventTypeWarning && slices.ContainsFunc(resources, func(u harness.Object) bool { return u.GetUID() == e.InvolvedObject.UID }) {
			f.Errorf("%s said %s: %s", e.InvolvedObject.Name, e.Reason, e.Message)
		}
	}
}

// nothingLeaked looks for all of the cloud's secrets in the resources, and in every event, Secret and log.
func (f fixture) nothingLeaked(resources ...harness.Object) {
	f.Helper()
	secrets := &corev1.SecretList{}
	f.Must(harness.Local.Client.List(f.Context(), secrets))
	texts := []string{fmt.Sprint(f.events()), harness.Provider.Log(), f.PG.Log()}
	for _, s := range secrets.Items {
		texts = append(texts, fmt.Sprintf("%s %s", s.Annotations, s.Data))
	}
	for _, u := range resources {
		texts = append(texts, fmt.Sprint(f.Get(u).Object))
	}
	text := strings.Join(texts, "\n")
	for _, secret := range f.cloud.Secrets() {
		if i := strings.Index(text, secret); i >= 0 {
			f.Fatalf("a secret shows in: %s", text[max(0, i-200):i+len(secret)])
		}
	}
}

func (f fixture) awaitAvailable(config harness.Object) {
	f.Helper()
	f.Await(config, "Ready", func() bool { return stack.Ready(config) })
}
