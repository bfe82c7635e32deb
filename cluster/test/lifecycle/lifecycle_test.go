package lifecycle

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

// runSQL runs a story's SQL as the admin.
func runSQL(st *harness.Stage, f *harness.Fixture, statements []string) {
	f.Helper()
	for _, s := range statements {
		f.AsAdmin("app", expand(st, s))
	}
}

func expand(st *harness.Stage, text string) string {
	return strings.ReplaceAll(text, "$PUBLISHER", st.Publisher)
}

func TestEveryKindHasAStory(t *testing.T) {
	for _, k := range config.Kinds {
		if !slices.ContainsFunc(harness.Stories, func(s harness.Story) bool { return s.Kind == k.Name }) {
			t.Errorf("%s has no story", k.Name)
		}
	}
}

// TestLifecycle takes every kind through its life, in step, so that one restart serves all.
func TestLifecycle(t *testing.T) {
	stages := map[string]*harness.Stage{
		"Namespaced18":        harness.NewStage(t, harness.Setting{}),
		"Cluster14":           harness.NewStage(t, harness.Setting{ClusterScope: true, Version: tools.PostgreSQL14}),
		"Namespaced14Limited": harness.NewStage(t, harness.Setting{Limited: true, Version: tools.PostgreSQL14}),
		"Namespaced18TLS":     harness.NewStage(t, harness.Setting{TLS: true}),
		"Cluster18Limited":    harness.NewStage(t, harness.Setting{Limited: true, ClusterScope: true}),
	}
	step := func(name string, fn func(*harness.Fixture, *harness.Stage, harness.Story)) {
		ok := t.Run(name, func(t *testing.T) {
			for name, st := range stages {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					for _, s := range st.Stories {
						t.Run(s.Kind, func(t *testing.T) { fn(st.In(t), st, s) })
					}
				})
			}
		})
		if !ok {
			t.FailNow()
		}
	}

	step("Create", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		st.Resources[s.Kind] = f.Apply(s.Kind, s.Name, s.Spec)
		f.Catalog("app", s.Probe, s.Created)
		f.WantField(st.Resources[s.Kind], "metadata.generation", "1")
	})
	step("Change", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		u := f.Ready(f.Edit(st.Resources[s.Kind], s.Edit))
		f.Catalog("app", s.Probe, s.Edited)
		f.WantField(u, "status.atProvider.appliedGeneration", harness.Field(u, "metadata.generation"))
	})
	// This comes before the scans, which would repair the drift before OpenTofu saw it.
	if !t.Run("MatchOpenTofu", func(t *testing.T) { matchOpenTofu(t, stages["Namespaced18"]) }) {
		t.FailNow()
	}
	harness.RestartProvider(t, "--drift-interval=1s")
	// Under skip the drift stays until it was seen, and nothing but the provider's own watch reports it.
	step("MakeDrift", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		f.Condition(f.Annotate(st.Resources[s.Kind], harness.PolicyKey, "skip"), "Drifted", "InSync")
		runSQL(st, f, s.Drift)
		if f.Query("app", s.Probe) == s.Edited {
			f.Fatal("the drift changed nothing")
		}
	})
	step("RepairDrift", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		u := f.AwaitDrift(st.Resources[s.Kind])
		f.Annotate(agree(f, u), harness.PolicyKey, "manage")
		f.Await(u, "managed", func() bool { return stack.Ready(u) && stack.Condition(u, "Drifted").Reason == "" })
		f.Catalog("app", s.Probe, s.Edited)
	})
	if !t.Run("Restart", func(t *testing.T) { restartQuietly(t, stages) }) {
		t.FailNow()
	}
	harness.RestartProvider(t) // No scan may help the remaining steps along.
	step("Restore", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		// A limited admin cannot see a mapping's options, so it writes them again.
		check, before := f.Unwritten(), f.Query("app", s.Probe)
		st.Resources[s.Kind] = f.Ready(f.Restore(st.Resources[s.Kind]))
		if f.Catalog("app", s.Probe, before); !f.Limited || s.Kind != "UserMapping" {
			check()
		}
	})
	step("Delete", func(f *harness.Fixture, st *harness.Stage, s harness.Story) {
		f.Delete(st.Resources[s.Kind])
		f.Catalog("app", s.Probe, "")
	})
	step("Adopt", adoptExisting)
}

// agree lets a slot that has vanished be made anew.
func agree(f *harness.Fixture, u harness.Object) harness.Object {
	if !harness.KindOf(u.GetKind()).Irreplaceable {
		return u
	}
	return f.Annotate(u, connector.AnnotationRecreate, rand.Text())
}

func restartQuietly(t *testing.T, stages map[string]*harness.Stage) {
	var checks []func()
	for _, st := range stages {
		checks = append(checks, st.In(t).Unwritten())
	}
	harness.RestartProvider(t, "--drift-interval=1s")
	for _, st := range stages {
		f := st.In(t)
		for u := range maps.Values(st.Resources) {
			before := lastingConditions(f.Get(u))
			if after := lastingConditions(f.Ready(f.Reconcile(u))); after != before {
				t.Errorf("the conditions of %s were\n%s\nand are\n%s", u.GetKind(), before, after)
			}
		}
	}
	for _, check := range checks {
		check()
	}
}

// lastingConditions leaves out a Subscription's health, which moves as its worker restarts.
func lastingConditions(u harness.Object) string {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	return fmt.Sprint(slices.DeleteFunc(conditions, func(c any) bool {
		return u.GetKind() == "Subscription" && c.(map[string]any)["type"] == "HealthCheck"
	}))
}

func adoptExisting(f *harness.Fixture, st *harness.Stage, s harness.Story) {
	runSQL(st, f, s.Existing)
	var u harness.Object
	if harness.KindOf(s.Kind).Access {
		u = f.Apply(s.Kind, s.Name, s.Spec)
	} else {
		kept, before := f.Query("app", s.Kept), f.Query("app", s.Probe)
		f.Delete(f.Failing(f.Create(s.Kind, s.Name, s.Spec), "AlreadyExists", "postgresql.crossplane.io/adopt"))
		f.Catalog("app", s.Probe, before)

		u = f.Ready(f.Patch(f.Failing(f.Create(s.Kind, s.Name, s.Spec), "AlreadyExists"), harness.Adopt))
		f.Catalog("app", s.Kept, kept)
	}
	f.Catalog("app", s.Probe, s.Created)
	f.Delete(u)
	f.Catalog("app", s.Probe, "")
}
