// Package takeover starts today's provider on what each release has stored.
package takeover

import (
	"context"
	"flag"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/compat"
	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// The command in ../record sets these.
var (
	recordInto     = flag.String("record", "", "instead of testing, save what a release stores into this folder")
	recordSource   = flag.String("record-source", "", "the source tree of that release")
	recordProvider = flag.String("record-provider", "", "the provider of that release")
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTakeover(t *testing.T) {
	if *recordInto != "" {
		record(t, compat.Build{Source: *recordSource, Provider: *recordProvider}, compat.Release(*recordInto))
		return
	}
	folders, _ := filepath.Glob("../testdata/*")
	if len(folders) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { takeOver(t, compat.Release(folder)) })
	}
}

// An upgrade is a release's servers and objects, in the hands of today's provider.
type upgrade struct {
	servers
	loader
	// resources have been loaded. The unfinished objects, which belong to halfMade, come later.
	resources, unfinished []harness.Object
}

func takeOver(t *testing.T, r compat.Release) {
	harness.StopProvider(t)
	up := open(t, r)
	step := func(name string, fn func(team)) {
		ok := t.Run(name, func(t *testing.T) {
			for _, name := range []string{own, wide, tenant} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					fn(team{up.team(name).In(t)})
				})
			}
		})
		if !ok {
			t.FailNow()
		}
	}

	secrets, unwritten, before := up.secretVersions(), up.main.Unwritten(), dump(up.main)
	harness.RestartProvider(t)
	step("Open", up.wantAsStored)
	harness.StopProvider(t)
	unwritten()
	if diff := cmp.Diff(before, dump(up.main)); diff != "" {
		t.Fatalf("the catalog has changed:\n%s", diff)
	}

	// Finishing these takes writes, which would have hidden any others above.
	for _, u := range up.unfinished {
		up.load(u)
	}
	harness.RestartProvider(t)
	step("FinishCreating", finishCreating)
	if diff := cmp.Diff(secrets, up.secretVersions()); diff != "" {
		t.Fatalf("Secrets were written:\n%s", diff)
	}
	up.team(own).stayOut()
	step("Update", up.update)
	step("Rotate", rotate)
	step("Delete", up.remove)
	up.wantNothingLeft()
}

// open restores the servers and all objects but the unfinished ones.
func open(t *testing.T, r compat.Release) *upgrade {
	s := startServers(t)
	up := &upgrade{servers: s, loader: loader{Fixture: s.main}}
	read := func(file string) string {
		text, err := r.Read(file)
		up.Must(err)
		return s.withValues(text)
	}
	restore(s.publisher, read(publisherFile))
	restore(s.main, read(mainFile))
	// A subscription's worker may write as it starts.
	s.publisher.AwaitCatalog("postgres", "SELECT bool_and(active) FROM pg_replication_slots", "t")

	for _, name := range []string{own, wide, tenant} {
		s.team(name).createNamespace()
	}
	t.Cleanup(func() {
		for _, u := range everything(context.Background(), s.main) {
			up.Must(harness.Vanish(context.Background(), u))
		}
	})
	objects, err := stack.Decode(strings.NewReader(read(objectsFile)))
	up.Must(err)
	up.unfinished, err = stack.Decode(strings.NewReader(read(unfinishedFile)))
	up.Must(err)
	for _, u := range objects {
		if loaded := up.load(u); harness.Field(u, "spec.providerConfigRef") != "" {
			up.resources = append(up.resources, loaded)
		}
	}
	return up
}

func (up *upgrade) secretVersions() map[string]string {
	versions := map[string]string{}
	for _, u := range list(up.Context(), up.main, "v1", "Secret") {
		versions[u.GetNamespace()+"/"+u.GetName()] = u.GetResourceVersion()
	}
	return versions
}

// told returns the stories of a wave that the release has played. Others were written after it.
func (up *upgrade) told(t team, wave []story) []story {
	return slices.DeleteFunc(slices.Clone(wave), func(s story) bool {
		want := t.resource(s)
		return !slices.ContainsFunc(up.resources, func(u harness.Object) bool {
			return u.GetKind() == s.kind && u.GetNamespace() == want.GetNamespace() && u.GetName() == want.GetName()
		})
	})
}

// wantAsStored asks for a pass over each resource, as the stored status says Ready before any has run.
func (up *upgrade) wantAsStored(t team) {
	for _, u := range up.resources {
		if u.GetNamespace() == t.NS || u.GetNamespace() == "" && t.ClusterScope {
			t.WantField(t.Ready(t.Reconcile(u.DeepCopy())), "metadata.generation", "1")
		}
	}
	for i, wave := range waves {
		for _, s := range up.told(t, wave) {
			t.probe(i, s, s.stored)
		}
	}
	t.WantLogins(true, t.Secret("generated"), t.Secret("given"))
	if !t.ClusterScope {
		t.WantField(t.Phase(t.Manifest("Credential", "app"), "Moving", "pod app"), "status.revision", "2")
		t.WantLogins(true, t.Secret("app-db"), t.oldLogin())
	}
}

// oldLogin is the one that the recorded rotation moves away from.
func (t team) oldLogin() map[string]string {
	return map[string]string{"username": t.NS + "_app_a", "password": t.Secret("app-a-password")["password"], "database": t.NS}
}

func finishCreating(t team) {
	t.Ready(t.resource(halfMade))
	t.probe(0, halfMade, halfMade.edited)
}

// stayOut checks that the release's marks keep another namespace out of the tenant's database.
func (t team) stayOut() {
	u := t.Manifest("Schema", "intruder", "spec: {providerConfigRef: {kind: ClusterProviderConfig, name: own}, forProvider: {database: tenant}}")
	t.Must(t.TryCreate(u))
	t.Delete(t.Failing(u, "Forbidden"))
	t.Catalog(tenant, "SELECT nspname FROM pg_namespace WHERE nspname = 'intruder'", "")
}

func (up *upgrade) update(t team) {
	for i, wave := range waves {
		for _, s := range up.told(t, wave) {
			t.Edit(t.resource(s), t.text(s.edit))
		}
		for _, s := range up.told(t, wave) {
			t.Ready(t.resource(s))
			t.probe(i, s, s.edited)
		}
	}
	t.WantLogins(true, t.Secret("generated"), map[string]string{"username": t.text("@-adopted"), "password": adoptedPassword, "database": "postgres"})
}

// rotate changes a Role's password, finishes the rotation that the release began, and makes another.
func rotate(t team) {
	given, passwords := t.Secret("given"), t.Secret("passwords")
	passwords["reader"] = "second"
	t.SetSecret("passwords", passwords)
	t.Eventually(func() string {
		if maps.Equal(t.Secret("given"), given) {
			return "the connection Secret has the old password"
		}
		return ""
	})
	t.AwaitLogin(given["username"], "second")
	if t.WantLogins(false, given); t.ClusterScope {
		return
	}

	u, first, second := t.Manifest("Credential", "app"), t.oldLogin(), t.Secret("app-db")
	t.Delete(t.Manifest("Pod", "app", "apiVersion: v1"))
	t.WantField(t.Phase(u, "Idle"), "status.revision", "2")
	t.WantLogins(false, first)
	t.WantLogins(true, second)
	t.Rotate(u)
	t.WantLogins(false, first, second)
	t.WantLogins(true, t.Secret("app-db"))
}

func (up *upgrade) remove(t team) {
	if !t.ClusterScope {
		t.Delete(t.Manifest("Credential", "app"))
		// No garbage collector runs here.
		t.DeleteAll(t.Manifest("Role", "app-a"), t.Manifest("Role", "app-b"))
	}
	t.Delete(t.resource(halfMade))
	for i, wave := range slices.Backward(waves) {
		for _, s := range up.told(t, wave) {
			t.StartDelete(t.resource(s))
		}
		for _, s := range up.told(t, wave) {
			t.Gone(t.resource(s))
			t.probe(i, s, "")
		}
	}
}

// wantNothingLeft also finds what no story names, such as marks and the Secrets that the release wrote.
func (up *upgrade) wantNothingLeft() {
	up.main.Catalog("postgres", `
		SELECT rolname::text FROM pg_roles WHERE rolname !~ '^(pg_|postgres$|limited$)'
		UNION ALL SELECT datname FROM pg_database WHERE datname !~ '^(template[01]|postgres)$'
		UNION ALL SELECT slot_name FROM pg_replication_slots
		UNION ALL SELECT setconfig::text FROM pg_db_role_setting`, "")
	up.publisher.Catalog("postgres", "SELECT slot_name FROM pg_replication_slots", "")
	users := []string{"own/admin", "own/limited", "own/passwords", "tenant/passwords", "wide/admin", "wide/passwords"}
	if diff := cmp.Diff(users, slices.Sorted(maps.Keys(up.secretVersions()))); diff != "" {
		up.Errorf("only the users' own Secrets should be left:\n%s", diff)
	}
}
