// Package plantest checks a kind's pure Plan and PlanDelete against a table. It needs no server.
package plantest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// What cases can be given.
var (
	Old = postgres.Info{Admin: "admin", Major: 14, Version: "14.1"}
	IAM = postgres.Info{Admin: "admin", Major: 18, IAM: true}

	Trusted  = object.Given{Tenant: tenancy.Tenant{Namespace: "team", Shared: true}}
	Confined = object.Given{Tenant: tenancy.Tenant{Namespace: "team", Shared: true, Confined: true}}
	Secret   = object.Given{Secret: []byte("s3cret")}
)

// A Case is what a plan is made from, and the plan that must come of it.
type Case[T object.Object, F any] struct {
	Want  T
	Keep  []T
	Seen  T
	Given object.Given
	// Got is nil if the object is absent. Differs names differences that its values do not show.
	Got     *T
	Differs []string
	Facts   F
	// Server defaults to PostgreSQL 18, with an admin who is no superuser.
	Server postgres.Info

	// Plan has a line for each step, statement, right and error. Indentation is ignored.
	Plan string
}

// Run checks each case, and that its plan does not hold the secret.
func Run[T object.Object, F any](t *testing.T, planner func(object.Want[T], object.Got[T, F]) (object.Plan, error), cases map[string]Case[T, F]) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			want, got := c.arguments()
			before := string(kind.Encode([]T{want.Object, got.Object}))
			plan, err := planner(want, got)
			if diff := cmp.Diff(lines(c.Plan), describe(plan, err)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if secret := string(c.Given.Secret); secret != "" && strings.Contains(string(kind.Encode(plan)), secret) {
				t.Error("the plan holds the secret")
			}
			if after := string(kind.Encode([]T{want.Object, got.Object})); after != before {
				t.Errorf("planning changed its arguments to %s", after)
			}
		})
	}
}

func (c Case[T, F]) arguments() (object.Want[T], object.Got[T, F]) {
	got := object.Got[T, F]{Object: c.Want, Facts: c.Facts, Server: c.Server}
	if got.Server.Major == 0 {
		got.Server = postgres.Info{Admin: "admin", Major: 18}
	}
	if c.Got != nil {
		got.Exists, got.Object, got.Changes = true, *c.Got, object.Diff(c.Want, *c.Got)
	}
	for _, field := range c.Differs {
		got.Differs(field)
	}
	return object.Want[T]{Object: c.Want, Keep: c.Keep, Seen: c.Seen, Given: c.Given}, got
}

func lines(text string) (all []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			all = append(all, line)
		}
	}
	return all
}

func describe(plan object.Plan, err error) []string {
	if err != nil {
		return []string{fmt.Sprintf("refused %s: %v", fault.ReasonOf(err), err)}
	}
	var text strings.Builder
	say := func(prefix string, items ...string) {
		for _, item := range items {
			text.WriteString(prefix + strings.ReplaceAll(item, object.Secret, "<secret>") + "\n")
		}
	}
	say("needs ", plan.Rights...)
	for _, s := range plan.Steps {
		say("", heading(s))
		if s.Terraform != nil {
			say("terraform ", call(*s.Terraform))
		}
		if len(s.Lock.Tables) > 0 {
			say(map[bool]string{false: "lock ", true: "lock weakly "}[s.Lock.BesideMaintenance], strings.Join(s.Lock.Tables, ", "))
		}
		say("", s.SQL...)
		say("at least ", s.AtLeast...)
		say("undo ", s.Undo...)
	}
	if plan.Slow != "" {
		say("", "slow")
	}
	if plan.Unmet != nil {
		say("unmet ", string(fault.ReasonOf(plan.Unmet)))
	}
	return lines(text.String())
}

// heading is like "update login,roles (loses) (as owner):".
func heading(s object.Step) string {
	text := strings.TrimSpace(string(s.Action) + " " + strings.Join(s.Changes.Fields(), ","))
	if s.Loses {
		text += " (loses)"
	}
	if roles := names.Set(names.Without(s.Borrow, []string{""})); len(roles) > 0 {
		text += " (as " + strings.Join(roles, ",") + ")"
	}
	if s.As != "" {
		text += " (by " + s.As + ")"
	}
	if s.Guard != nil {
		text += fmt.Sprintf(" (%T)", s.Guard)
	}
	return text + ":"
}

// call gives the values that are not empty. For an update, it gives those that change.
func call(c object.Call) string {
	verb, shown := "update", c.Config
	switch {
	case c.Prior == nil:
		verb = "create"
	case c.Config == nil:
		verb, shown = "destroy", c.Prior
	}
	for _, name := range slices.Sorted(maps.Keys(shown)) {
		value := strings.ReplaceAll(string(shown[name]), string(kind.Encode(object.Secret)), "<secret>")
		if strings.HasPrefix(verb, "update") {
			if prior := string(c.Prior[name]); prior != value {
				verb += " " + name + "=" + prior + "->" + value
			}
		} else if !slices.Contains([]string{"null", "false", "0", `""`, "[]", "{}"}, value) && name != "id" {
			verb += " " + name + "=" + value
		}
	}
	return verb
}
