package rowsecurity

import (
	"reflect"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan makes all changes in one transaction, so that no query meets half of the list.
func Plan(want Want, got Got) (object.Plan, error) {
	r, action := want.Object, object.Create
	switch {
	case got.Facts.Owner == "":
		return object.Plan{}, fault.DependencyNotFound.Errorf("spec.forProvider.table: there is no table %s; the RowSecurity applies as soon as there is", r.name())
	case len(got.Facts.MissingRoles) > 0 && (!got.Exists || got.Changes.Has("policies")):
		return object.Plan{}, fault.DependencyNotFound.Errorf("spec.forProvider.policies: the server has no Role %q; create it or correct the name", got.Facts.MissingRoles[0])
	case got.Exists:
		action = object.Update
	}
	return plan(action, r, got), nil
}

// PlanDelete drops the policies. Row security stays on, so the table is closed and not opened.
func PlanDelete(_ Want, got Got) (object.Plan, error) {
	if !got.Exists {
		return object.Plan{}, nil
	}
	bare := got.Object
	bare.Policies = nil
	return plan(object.Delete, bare, got), nil
}

func plan(action object.Action, want RowSecurity, got Got) object.Plan {
	has, on := got.Object, want.name()
	switches := object.Diff(want, has).Only("enabled", "forced")
	step := object.Step{
		Action: action, Changes: switches, SQL: switches.Clauses("ALTER TABLE "+on, want.clauses()),
		Losses: losses(want, got),
		// These wait without holding up queries, as the statements' own lock would.
		Guard: AfterLongTransactions{Schema: want.Schema, Table: want.Table},
		Lock:  object.Lock{Tables: []string{on}}, Borrow: []string{got.Facts.Owner},
	}
	for _, name := range policyNames(want, has) {
		to, wanted := want.policy(name)
		from, had := has.policy(name)
		if reflect.DeepEqual(from, to) {
			continue
		}
		change := object.Change{Field: "policies", On: "POLICY " + postgres.Ident(name)}
		if had {
			change.From = kind.Encode(from)
		}
		if wanted {
			change.To = kind.Encode(to)
		}
		step.Changes, step.SQL = append(step.Changes, change), append(step.SQL, statements(on, from, to)...)
	}
	if step.Changes.Has("policies") && len(want.Policies) > 0 {
		step.SQL = slices.Insert(step.SQL, 0, want.searchPath())
	}
	if len(step.SQL) > 0 {
		step.SQL = slices.Insert(step.SQL, 0, brief)
	}
	return object.Steps(step.Losing(len(step.Losses) > 0)).WithRights(got.Facts.Owner)
}

func (r RowSecurity) clauses() map[string]string {
	clauses := map[string]string{"enabled": "DISABLE ROW LEVEL SECURITY", "forced": "NO FORCE ROW LEVEL SECURITY"}
	if r.Enabled {
		clauses["enabled"] = "ENABLE ROW LEVEL SECURITY"
	}
	if r.Forced {
		clauses["forced"] = "FORCE ROW LEVEL SECURITY"
	}
	return clauses
}

func policyNames(a, b RowSecurity) (all []string) {
	for _, p := range slices.Concat(a.Policies, b.Policies) {
		all = append(all, p.Name)
	}
	return names.Set(all)
}

// statements turn one policy into another. One without a name stands for none.
// It is altered where PostgreSQL allows that, which keeps its comment.
func statements(table string, from, to Policy) (sql []string) {
	alterable := from.Command == to.Command && from.Restrictive == to.Restrictive &&
		(from.Using == "" || to.Using != "") && (from.WithCheck == "" || to.WithCheck != "")
	if alterable {
		return []string{"ALTER POLICY " + postgres.Ident(to.Name) + " ON " + table + to.beyond(from)}
	}
	if from.Name != "" {
		sql = append(sql, "DROP POLICY "+postgres.Ident(from.Name)+" ON "+table)
	}
	if to.Name != "" {
		create := "CREATE POLICY " + postgres.Ident(to.Name) + " ON " + table
		if to.Restrictive {
			create += " AS RESTRICTIVE"
		}
		sql = append(sql, create+" FOR "+to.Command+to.beyond(Policy{}))
	}
	return sql
}

// beyond is the clauses in which p differs from another policy.
func (p Policy) beyond(other Policy) (clauses string) {
	if !slices.Equal(p.Roles, other.Roles) {
		// PostgreSQL takes the quoted name "public" for the keyword too.
		clauses += " TO " + postgres.List(p.Roles, func(role string) string { return postgres.Ident(role) })
	}
	if p.Using != other.Using {
		clauses += " USING (" + p.Using + ")"
	}
	if p.WithCheck != other.WithCheck {
		clauses += " WITH CHECK (" + p.WithCheck + ")"
	}
	return clauses
}
