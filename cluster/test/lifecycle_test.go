package test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A stage is one server on which all stories play.
type stage struct {
	*fixture
	stories   []story
	resources map[string]object
	publisher string
}

func newStage(t *testing.T, s setting) *stage {
	t.Helper()
	st := &stage{fixture: newFixture(t, withLabelProvider(t, s)), resources: map[string]object{}}
	if !s.limited {
		_, st.publisher = st.newPublisher()
	}
	st.setSecret("passwords", map[string]string{
		"first": "first password", "publisher": st.publisher + " application_name=first", "renamed": st.publisher + " application_name=second",
	})
	st.asAdmin("postgres", "CREATE ROLE owner", "CREATE ROLE reader", "CREATE DATABASE app")
	st.sqlIn("app", "CREATE FOREIGN DATA WRAPPER wrapper", "GRANT USAGE ON FOREIGN DATA WRAPPER wrapper TO PUBLIC")
	for _, story := range stories {
		if !story.superuser || !s.limited {
			st.stories = append(st.stories, story)
			st.asAdmin("app", story.prepare...)
		}
	}
	return st
}

// run runs a story's SQL as the admin.
func (st *stage) run(f *fixture, statements []string) {
	f.Helper()
	for _, s := range statements {
		f.asAdmin("app", st.expand(s))
	}
}

func (st *stage) expand(text string) string {
	return strings.ReplaceAll(text, "$PUBLISHER", st.publisher)
}

func kindOf(name string) *kind.Kind {
	return config.Kinds[slices.IndexFunc(config.Kinds, func(k *kind.Kind) bool { return k.Name == name })]
}

func TestEveryKindHasAStory(t *testing.T) {
	for _, k := range config.Kinds {
		if !slices.ContainsFunc(stories, func(s story) bool { return s.kind == k.Name }) {
			t.Errorf("%s has no story", k.Name)
		}
	}
}

// TestLifecycle takes every kind through its life, in step, so that one restart serves all.
func TestLifecycle(t *testing.T) {
	stages := map[string]*stage{
		"Namespaced18":        newStage(t, setting{}),
		"Cluster14":           newStage(t, setting{clusterScope: true, version: tools.PostgreSQL14}),
		"Namespaced14Limited": newStage(t, setting{limited: true, version: tools.PostgreSQL14}),
		"Namespaced18TLS":     newStage(t, setting{tls: true}),
		"Cluster18Limited":    newStage(t, setting{limited: true, clusterScope: true}),
	}
	step := func(name string, fn func(*fixture, *stage, story)) {
		ok := t.Run(name, func(t *testing.T) {
			for name, st := range stages {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					for _, s := range st.stories {
						t.Run(s.kind, func(t *testing.T) { fn(st.in(t), st, s) })
					}
				})
			}
		})
		if !ok {
			t.FailNow()
		}
	}

	step("Create", func(f *fixture, st *stage, s story) {
		st.resources[s.kind] = f.apply(s.kind, s.name, s.spec)
		f.catalog("app", s.probe, s.created)
		f.wantField(st.resources[s.kind], "metadata.generation", "1")
	})
	step("Change", func(f *fixture, st *stage, s story) {
		u := f.ready(f.edit(st.resources[s.kind], s.edit))
		f.catalog("app", s.probe, s.edited)
		f.wantField(u, "status.atProvider.appliedGeneration", field(u, "metadata.generation"))
	})
	// This comes before the scans, which would repair the drift before OpenTofu saw it.
	if !t.Run("MatchOpenTofu", func(t *testing.T) { matchOpenTofu(t, stages["Namespaced18"]) }) {
		t.FailNow()
	}
	restartProvider(t, "--drift-interval=1s")
	// Under skip the drift stays until it was seen, and nothing but the provider's own watch reports it.
	step("MakeDrift", func(f *fixture, st *stage, s story) {
		f.condition(f.annotate(st.resources[s.kind], policyKey, "skip"), "Drifted", "InSync")
		st.run(f, s.drift)
		if f.query("app", s.probe) == s.edited {
			f.Fatal("the drift changed nothing")
		}
	})
	step("RepairDrift", func(f *fixture, st *stage, s story) {
		u := f.awaitDrift(st.resources[s.kind])
		f.annotate(u, policyKey, "manage")
		f.await(u, "managed", func() bool { return stack.Ready(u) && stack.Condition(u, "Drifted").Reason == "" })
		f.catalog("app", s.probe, s.edited)
	})
	if !t.Run("Restart", func(t *testing.T) { restartQuietly(t, stages) }) {
		t.FailNow()
	}
	step("Restore", func(f *fixture, st *stage, s story) {
		// A limited admin cannot see a mapping's options, so it writes them again.
		check, before := f.unwritten(), f.query("app", s.probe)
		st.resources[s.kind] = f.ready(f.restore(st.resources[s.kind]))
		if f.catalog("app", s.probe, before); !f.limited || s.kind != "UserMapping" {
			check()
		}
	})
	step("Delete", func(f *fixture, st *stage, s story) {
		f.delete(st.resources[s.kind])
		f.catalog("app", s.probe, "")
	})
	step("Adopt", adoptExisting)
}

func restartQuietly(t *testing.T, stages map[string]*stage) {
	var checks []func()
	for _, st := range stages {
		checks = append(checks, st.in(t).unwritten())
	}
	restartProvider(t, "--drift-interval=1s")
	for _, st := range stages {
		f := st.in(t)
		for u := range maps.Values(st.resources) {
			before := lastingConditions(f.get(u))
			if after := lastingConditions(f.ready(f.reconcile(u))); after != before {
				t.Errorf("the conditions of %s were\n%s\nand are\n%s", u.GetKind(), before, after)
			}
		}
	}
	for _, check := range checks {
		check()
	}
}

// lastingConditions leaves out a Subscription's health, which moves as its worker restarts.
func lastingConditions(u object) string {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	return fmt.Sprint(slices.DeleteFunc(conditions, func(c any) bool {
		return u.GetKind() == "Subscription" && c.(map[string]any)["type"] == "HealthCheck"
	}))
}

func adoptExisting(f *fixture, st *stage, s story) {
	st.run(f, s.existing)
	var u object
	if kindOf(s.kind).Access {
		u = f.apply(s.kind, s.name, s.spec)
	} else {
		kept, before := f.query("app", s.kept), f.query("app", s.probe)
		f.delete(f.failing(f.create(s.kind, s.name, s.spec), "AlreadyExists", "postgresql.crossplane.io/adopt"))
		f.catalog("app", s.probe, before)

		u = f.ready(f.patch(f.failing(f.create(s.kind, s.name, s.spec), "AlreadyExists"), adopt))
		f.catalog("app", s.kept, kept)
	}
	f.catalog("app", s.probe, s.created)
	f.delete(u)
	f.catalog("app", s.probe, "")
}
