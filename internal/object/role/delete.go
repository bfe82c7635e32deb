package role

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// PlanDelete drops the role, unless something would block that. Terraform's error would not say what.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists {
		return object.Plan{}, nil
	}
	r, obstacle := want.Object, obstacleTo(want, got)
	var plan object.Plan
	if r.EndSessions || want.KeepsData && obstacle != nil || r.ReassignOwnedTo != "" && obstacle == nil && len(got.Facts.Blockers) > 0 {
		plan = lockOut(r, got)
	}
	switch {
	case obstacle == nil:
		return drop(plan, want, got), nil
	case want.KeepsData && !mayClear(want, got):
		plan.Stays = "role " + ident(r.Name) + " stays without its login, as it " + strings.Join(got.Facts.Blockers, ", ")
		if owned := got.Facts.Subscriptions; len(owned) > 0 {
			plan.Stays += "; subscription " + names.Few(owned) + " cannot restart its replication until it has an owner that can log in"
		}
	case len(plan.Steps) == 0:
		return plan, obstacle
	default:
		plan.Unmet = obstacle
	}
	return plan, nil
}

func obstacleTo(want Want, got Got) error {
	switch r := want.Object; {
	case len(got.Facts.Blockers) == 0:
		return nil
	case r.ReassignOwnedTo != "":
		return got.Facts.Obstacle
	case r.SkipReassignOwned || want.KeepsData: // An unguarded DROP OWNED could lose data.
		return inUse(got)
	default:
		return nil
	}
}

// mayClear reports whether what depends on the role may be about to go: the Grants that were deleted with it, or its sessions' temporary tables.
func mayClear(want Want, got Got) bool {
	return want.JustDeleted && (!got.Facts.Owns || got.Facts.Sessions.Count > 0)
}

// lockOut takes the login first, so that no session slips in behind those that are ended.
func lockOut(r Role, got Got) (plan object.Plan) {
	if got.Object.Login {
		plan = object.Steps(takeAttribute(r, "login"))
	}
	r.Login = false
	plan = endSessions(plan, r, got)
	plan.Independent = false // Once the role is dropped, its sessions can no longer be found.
	return plan
}

// takeAttribute is for a field that has the attribute's name.
func takeAttribute(r Role, field string) object.Step {
	change := object.Change{Field: field, From: kind.Encode(true), To: kind.Encode(false)}
	return object.SQL(object.Update, "ALTER ROLE "+ident(r.Name)+" NO"+strings.ToUpper(field)).Making(object.Changes{change}).Losing(true)
}

func drop(plan object.Plan, want Want, got Got) object.Plan {
	r, blocked := want.Object, len(got.Facts.Blockers) > 0
	if blocked && r.ReassignOwnedTo != "" {
		rest := handOver(r, got)
		plan.Steps, plan.Rights = append(plan.Steps, rest.Steps...), append(plan.Rights, rest.Rights...)
	} else if len(got.Facts.Clearing) > 0 {
		plan.Steps, plan.Rights = append(plan.Steps, got.Facts.Clearing...), append(plan.Rights, r.Name)
	}
	got.Object.SkipReassignOwned = got.Object.SkipReassignOwned || want.KeepsData
	step := object.TerraformDestroy(got.Object)
	if got.Server.AdminIAM {
		// The admin may owe its login to this role.
		step = object.Step{Action: object.Delete, SQL: []string{"DROP ROLE " + ident(r.Name)}, Guard: membership.KeepAdminsLogin{Field: "roles", Member: r.Name}}
		if blocked && !r.SkipReassignOwned {
			step.SQL = slices.Insert(step.SQL, 0, "REASSIGN OWNED BY "+ident(r.Name)+" TO "+ident(got.Server.Admin), "DROP OWNED BY "+ident(r.Name))
			plan = plan.WithRights(r.Name)
		}
	}
	plan.Steps = append(plan.Steps, step)
	return plan
}
