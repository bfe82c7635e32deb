package grantrole

import (
	"cmp"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Plan has Terraform grant a plain membership that is new. All else is SQL: Terraform
// revokes before it grants, which would take a creator's admin option, knows no grantors,
// and cannot be guarded against locking the admin out.
func Plan(want Want, got Got) (object.Plan, error) {
	g, rows := want.Object, grantsOf(want, got)
	if field := g.newOption(); field != "" && got.Server.Major < 16 {
		return object.Plan{}, kind.Invalid(field, "needs PostgreSQL 16, and the server is %s", got.Server.Version)
	}
	if !got.Exists && len(rows.creators) == 0 && g.newOption() == "" && !got.Server.IAM {
		return object.Steps(object.TerraformCreate(g)), nil
	}
	step := object.SQL(object.Create, rows.give(g, got)...)
	if got.Server.IAM && len(step.SQL) > 0 || got.Server.AdminIAM {
		step.Guard = g.guard()
	}
	if got.Exists {
		taken := rows.take(g, got.Server)
		if len(step.SQL) > 0 {
			step.AtLeast = taken
		}
		step.SQL = append(step.SQL, taken...)
		step = step.Making(got.Changes).Losing(len(taken) > 0)
	}
	return object.Steps(step), nil
}

func (g GrantRole) guard() object.Guard {
	return membership.KeepAdminsLogin{Field: "grant_role", Member: g.Role}
}

// give writes our own row, if the membership or an option is lacking.
func (rows grants) give(g GrantRole, got Got) []string {
	held := rows.counted.Together()
	admin := on(g.WithAdminOption) && !held.Admin && len(rows.creators) == 0
	if got.Exists && !admin && (held.Inherit || !on(g.Inherit)) && (held.Set || !on(g.Set)) {
		return nil
	}
	var options []string
	if admin {
		options = append(options, "ADMIN OPTION")
	}
	// A further row must give nothing that the others do not.
	if got.Exists && got.Server.Major >= 16 {
		g.Inherit, g.Set = cmp.Or(g.Inherit, &held.Inherit), cmp.Or(g.Set, &held.Set)
	}
	if g.Inherit != nil {
		options = append(options, membership.Option("INHERIT", *g.Inherit))
	}
	if g.Set != nil {
		options = append(options, membership.Option("SET", *g.Set))
	}
	return []string{rows.creators.Grant(got.Server, g.GrantRole, g.Role, options...)}
}

// take revokes each option that is too much, as its grantor.
func (rows grants) take(g GrantRole, server postgres.Info) (sql []string) {
	own := rows.own(server)
	for _, row := range rows.counted {
		revoke := func(option string, surplus bool) {
			if surplus {
				sql = append(sql, "REVOKE "+option+" OPTION FOR "+row.From(server, g.Role))
			}
		}
		revoke("ADMIN", row.Admin && (off(g.WithAdminOption) || g.WithAdminOption == nil && slices.Contains(own, row)))
		revoke("INHERIT", row.Inherit && off(g.Inherit))
		revoke("SET", row.Set && off(g.Set))
	}
	return sql
}

// PlanDelete leaves a creator's row alone. From PostgreSQL 16, Terraform would take
// that, and leave the grants of other roles than the admin in place.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	rows := grantsOf(want, got)
	// Otherwise the member could outlast its time by passing the membership on.
	cascades := want.Object.Until != "" && rows.counted.Together().Admin
	switch {
	case got.Facts.Listed, got.Server.Service.Assigned(want.Object.GrantRole):
		return object.Plan{}, nil
	case len(rows.creators) == 0 && len(rows.own(got.Server)) == len(rows.counted) && !got.Server.AdminIAM && !cascades:
		plan, err := object.DeleteByTerraform(want, got)
		return endSessions(plan, want, got), err
	default:
		step := object.SQL(object.Delete, rows.counted.Revoke(got.Server, want.Object.Role, want.Object.GrantRole)...)
		if cascades {
			for i := range step.SQL {
				step.SQL[i] += " CASCADE"
			}
		}
		if got.Server.AdminIAM {
			step.Guard = want.Object.guard()
		}
		return endSessions(object.Steps(step), want, got), nil
	}
}

func needs(want Want, got Got) postgres.Needs {
	return slices.Concat(got.Server.NeedsToAdminister(want.Object.GrantRole), grantsOf(want, got).counted.NeedsToRevoke(got.Server), got.Facts.Sessions.Needs(got.Server))
}

func losses(g GrantRole, step object.Step) (all []object.Loss) {
	if step.Action == object.Delete {
		return []object.Loss{{Role: g.Role, What: "membership in " + g.GrantRole}}
	}
	options := map[string]string{"with_admin_option": "ADMIN", "inherit": "INHERIT", "set": "SET"}
	for _, c := range step.Changes {
		if option, ok := options[c.Field]; ok && c.TurnsOff() {
			all = append(all, object.Loss{Role: g.Role, What: "the " + option + " option", On: "role " + g.GrantRole})
		}
	}
	return all
}
