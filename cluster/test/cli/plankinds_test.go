package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/review"
)

// planOutput is the output of plan -o json.
type planOutput struct {
	Resources []plannedResource
	Summary   struct {
		Changed, Unchanged, Refused int
		RolesLosingAccess           []string
	}
}

type plannedResource struct {
	Kind, Name string
	review.Change
}

func (p planOutput) of(kindName string) review.Change {
	if i := slices.IndexFunc(p.Resources, func(r plannedResource) bool { return r.Kind == kindName }); i >= 0 {
		return p.Resources[i].Change
	}
	return review.Change{}
}

// planJSON also checks that planning writes nothing.
func planJSON(f *harness.Fixture, code int, args ...string) (p planOutput) {
	f.Helper()
	check := f.Unwritten()
	out, errOut, got := f.XPG("", append([]string{"plan", "-o", "json"}, args...)...)
	if got != code || strings.Contains(out, "first password") || strings.Contains(out, f.PG.Password+" ") {
		f.Fatalf("plan %v: exit code %d, want %d and no secret:\n%.1500s\n%s", args, got, code, out, errOut)
	}
	f.Must(json.Unmarshal([]byte(out), &p))
	check()
	return p
}

func dsnOf(f *harness.Fixture) string {
	if !f.Limited {
		return f.PG.URL("postgres")
	}
	return fmt.Sprintf("host=%s port=%d dbname=postgres user=%s password='%s'", f.PG.Host, f.PG.Port, pgtest.LimitedAdmin, strings.ReplaceAll(pgtest.LimitedPassword, "'", `\'`))
}

// folderOf saves each resource in a file.
func folderOf(f *harness.Fixture, resources ...harness.Object) string {
	dir := f.TempDir()
	for i, u := range resources {
		f.Must(os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d.json", i)), kind.Encode(u), 0o600))
	}
	return dir
}

// wantRan checks that a resource's last write was the one planned. Whichever write comes first makes the admin a member.
func wantRan(f *harness.Fixture, u harness.Object, earlier int, cause string, plan review.Change) {
	f.Helper()
	lines := f.Changes(u)[earlier:]
	if plan.Action == "" && len(lines) == 0 {
		return
	}
	if len(lines) != 1 || lines[0].Cause != cause {
		f.Errorf("%s: want one change by %s, got %s", u.GetKind(), cause, kind.Encode(lines))
		return
	}
	ran := lines[0].Change
	if extra := slices.DeleteFunc(ran.Joins, func(role string) bool { return slices.Contains(plan.Joins, role) }); len(extra) > 0 {
		f.Errorf("%s: the plan did not say that the admin would join %v", u.GetKind(), extra)
	}
	ran.Joins, plan.Joins = nil, nil
	if want, got := string(kind.Encode(plan.Bounded())), string(kind.Encode(ran)); got != want {
		f.Errorf("%s\nplanned %s\n    ran %s", u.GetKind(), want, got)
	}
}

// A rehearsal plans each step of all stories, and then takes it.
type rehearsal struct {
	*harness.Stage
	first, edited []harness.Object
	live          []harness.Object
}

func TestWhatWasPlannedIsWhatRuns(t *testing.T) {
	for name, s := range map[string]harness.Setting{
		"Namespaced18":     {},
		"Cluster14Limited": {ClusterScope: true, Limited: true, Version: tools.PostgreSQL14},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &rehearsal{Stage: harness.NewStage(t, s)}
			for _, s := range r.Stories {
				r.first = append(r.first, r.Resource(s.Kind, s.Name, s.Spec))
				r.edited = append(r.edited, r.Resource(s.Kind, s.Name, s.Spec, "spec: {forProvider: {"+s.Edit+"}}"))
			}
			r.create()
			r.edit()
			r.drift()
			r.delete()
			r.Nowhere("first password")
		})
	}
}

// take plans with the cluster and without, does the step for each story, and compares.
func (r *rehearsal) take(cause string, inCluster, direct []string, step func(i int, s harness.Story, plan review.Change)) {
	r.Helper()
	plan := planJSON(r.Fixture, 1, inCluster...)
	offline := planJSON(r.Fixture, 1, append(direct, "--dsn", dsnOf(r.Fixture))...)
	var earlier []int
	for _, u := range r.first {
		earlier = append(earlier, len(r.Changes(u)))
	}
	for i, s := range r.Stories {
		step(i, s, plan.of(s.Kind))
		wantRan(r.Fixture, r.first[i], earlier[i], cause, plan.of(s.Kind))
		// Without a cluster, no Secret is compared. And an admin who cannot see a mapping's options takes them on trust.
		unseen := cause != "deletion" && plan.of(s.Kind).Action == "update" && (s.Kind == "Subscription" || s.Kind == "UserMapping")
		if a, b := string(kind.Encode(plan.of(s.Kind))), string(kind.Encode(offline.of(s.Kind))); a != b && !unseen {
			r.Errorf("%s\nwith the cluster %s\n         without %s", s.Kind, a, b)
		}
	}
}

func (r *rehearsal) wantNoChange(dir string) {
	r.Helper()
	for _, args := range [][]string{{"-f", dir}, {"-f", dir, "--dsn", dsnOf(r.Fixture)}} {
		if p := planJSON(r.Fixture, 0, args...); p.Summary.Unchanged != len(r.Stories) || len(p.Resources) > 0 {
			r.Fatalf("plan %v is not empty: %+v", args, p)
		}
	}
}

func (r *rehearsal) create() {
	args := []string{"-f", folderOf(r.Fixture, r.first...)}
	r.take("edit", args, args, func(_ int, s harness.Story, plan review.Change) {
		r.live = append(r.live, r.Apply(s.Kind, s.Name, s.Spec))
		if r.Catalog("app", s.Probe, s.Created); len(plan.Steps) == 0 {
			r.Errorf("%s: no step was planned", s.Kind)
		}
	})
	r.wantNoChange(args[1])
}

func (r *rehearsal) edit() {
	args := []string{"-f", folderOf(r.Fixture, r.edited...)}
	r.take("edit", args, append(args, "--base", folderOf(r.Fixture, r.first...)), func(i int, s harness.Story, _ review.Change) {
		r.Ready(r.Edit(r.live[i], s.Edit))
		r.Catalog("app", s.Probe, s.Edited)
	})
	r.wantNoChange(args[1])
}

func (r *rehearsal) drift() {
	for i, s := range r.Stories {
		u := r.Condition(r.Annotate(r.live[i], harness.PolicyKey, "skip"), "Drifted", "InSync")
		r.WantField(u, "status.atProvider.plan", "")
		for _, statement := range s.Drift {
			r.AsAdmin("app", strings.ReplaceAll(statement, "$PUBLISHER", r.Publisher))
		}
		r.AwaitDrift(r.Annotate(u, connector.AnnotationRecreate, "agreed"))
	}
	args := []string{"-f", folderOf(r.Fixture, r.edited...)}
	r.take("drift", args, args, func(i int, s harness.Story, plan review.Change) {
		u := r.live[i]
		plan.Joins = nil
		if shown := harness.Field(u, "status.atProvider.plan"); len(plan.Lines()) == 0 || slices.ContainsFunc(plan.Lines(), func(line string) bool { return !strings.Contains(shown, line) }) {
			r.Errorf("%s: the status has the plan %q, want %q", s.Kind, shown, plan.Lines())
		}
		r.Annotate(u, harness.PolicyKey, "manage")
		r.Await(u, "repaired", func() bool {
			return harness.Current(u, "Ready").Status == "True" && harness.Current(u, "Drifted").Reason == ""
		})
		r.WantField(u, "status.atProvider.plan", "")
		r.Catalog("app", s.Probe, s.Edited)
	})
	r.wantNoChange(args[1])
}

func (r *rehearsal) delete() {
	args := []string{"--delete", "-f", folderOf(r.Fixture, r.edited...)}
	r.take("deletion", args, args, func(i int, s harness.Story, plan review.Change) {
		if r.Delete(r.live[i]); plan.Action != "delete" {
			r.Errorf("%s: no deletion was planned", s.Kind)
		}
		r.Catalog("app", s.Probe, "")
	})
}
