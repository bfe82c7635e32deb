package rowsecurity

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// losses say who may have fewer rows once the table is as wanted. Nobody can tell that of a new expression, so it counts.
func losses(want RowSecurity, got Got) (all []object.Loss) {
	has := got.Object
	lose := func(what string, roles ...string) {
		for _, role := range roles {
			all = append(all, object.Loss{Role: role, What: what, On: want.Schema + "." + want.Table})
		}
	}
	if !want.Enabled {
		return nil
	}
	if want.Forced && (!has.Forced || !has.Enabled) {
		lose("the rows that no policy allows", got.Facts.Owner)
	}
	if !has.Enabled {
		lose("the rows that no policy allows", syntax.Public)
		return all
	}
	for _, name := range policyNames(want, has) {
		to, _ := want.policy(name)
		from, _ := has.policy(name)
		if !from.Restrictive {
			lose("rows that policy "+postgres.Ident(name)+" allowed", from.rolesBeyond(to)...)
		}
		if to.Restrictive {
			lose("rows that policy "+postgres.Ident(name)+" forbids", to.rolesBeyond(from)...)
		}
	}
	return all
}

// rolesBeyond are those of p's roles for which another policy does not do all that p does.
func (p Policy) rolesBeyond(other Policy) []string {
	switch {
	case p.Restrictive != other.Restrictive || p.Using != other.Using || p.WithCheck != other.WithCheck || p.Command != other.Command && other.Command != syntax.All:
		return p.Roles
	case slices.Contains(other.Roles, syntax.Public):
		return nil
	default:
		return names.Without(p.Roles, other.Roles)
	}
}
