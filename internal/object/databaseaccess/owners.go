package databaseaccess

import (
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// untouchable reports whether a role's privileges are none of a DatabaseAccess's business.
func untouchable(server postgres.Info, role string) bool {
	return role == server.Admin || server.Service.Reserves(role)
}

// spared is what a role never loses on the target. An owner keeps its way to its objects.
func (j *judge) spared(t *target, name string) acl.Set {
	switch {
	case name == t.owner || j.untouchable(name):
		return acl.Everything
	case t.Creator != "" && t.Schema == "" && name == syntax.Public:
		return execute // PostgreSQL's own default, without which extensions made later would not work.
	case !t.gate():
		return 0
	case t == j.database && len(j.role(name).Owns) > 0:
		return connect | temporary
	case t != j.database && (name == j.database.owner || slices.Contains(j.role(name).Owns, t.Schema)):
		return usage | create
	case j.needsExtensions(t, j.role(name)):
		return usage
	default:
		return 0
	}
}

// needsExtensions reports whether the target is a schema with an extension, and the role is declared or an owner.
// Without USAGE it would not find the extension's operators, and a comparison of citext would silently give other rows.
func (j *judge) needsExtensions(t *target, r *role) bool {
	return t.extensions && (len(r.Owns) > 0 || j.own.on(r.Name, j.database.Securable).given != 0)
}

// landlord reports whether a role owns the database or the schema that the target lies in.
func (j *judge) landlord(t *target, name string) bool {
	schema := j.schemas[t.Schema]
	return name == j.database.owner || schema != nil && name == schema.owner
}

// viewing is what a role needs on a table for its views to go on working, for whoever reads them.
func (r *role) viewing(t *target) acl.Set {
	if _, views := slices.BinarySearch(r.Views, t.OID); views && t.Type == syntax.OnTable && t.Creator == "" {
		return selecting
	}
	return 0
}

// vital is what a role must still be able to do on the target, if it can now.
func (j *judge) vital(t *target, r *role) acl.Set {
	// Elsewhere, the admin stays a member of the owner.
	needsOwn := r.Name == j.server.Admin && j.server.IAM
	switch {
	case r.Superuser || r.Name == postgres.DatabaseOwner || r.Name == t.owner:
		return 0
	case t.keyword() == "ROUTINE" && j.landlord(t, r.Name):
		return execute // Its tables' defaults and checks may call it.
	case !t.gate():
		return r.viewing(t)
	case r.Name == j.server.Admin && !needsOwn:
		return 0
	case t == j.database && (needsOwn || r.Serves || len(r.Owns) > 0):
		return connect
	case t != j.database && r.Name == j.database.owner:
		return usage | create
	case t != j.database && (needsOwn || slices.Contains(r.Owns, t.Schema) || j.needsExtensions(t, r)):
		return usage
	default:
		return 0
	}
}

// spare gives each role what is vital to it, where it has that only from PUBLIC or a group that is about to lose it.
func (j *judge) spare(t *target, takes []take, first int) {
	if len(takes) == 0 || t.Creator != "" || j.obstacleToGiving(t) != "" {
		return
	}
	// An exception or an end holds for a group's members too, whatever views they have made.
	var lost []take
	if !t.gate() {
		lost = slices.DeleteFunc(slices.Clone(takes), func(k take) bool { return !k.ends })
	}
	for _, r := range j.keepers(t) {
		vital := j.vital(t, r)
		if vital == 0 || slices.Contains(r.Inherits, t.owner) {
			continue
		}
		var before, after acl.Set
		for _, e := range t.entries {
			if e.Column == "" && (e.Grantee == syntax.Public || slices.Contains(r.Inherits, e.Grantee)) {
				before, after = before|left(e, lost).Held, after|left(e, takes).Held
			}
		}
		for _, role := range j.listed {
			if slices.Contains(r.Inherits, role) {
				after |= j.own.on(role, t.Securable).given
			}
		}
		if needed := vital & before &^ after; needed != 0 {
			j.add(t, first, r.Name, change{why: sparing, grantor: t.owner, from: t.held(r.Name), privileges: needed}, nil)
		}
	}
}

// keepers are the roles to which something on the target may be vital, in order.
func (j *judge) keepers(t *target) []*role {
	if j.everyone == nil {
		j.everyone = slices.SortedFunc(maps.Values(j.roles), func(a, b *role) int { return strings.Compare(a.Name, b.Name) })
		j.viewers = slices.DeleteFunc(slices.Clone(j.everyone), func(r *role) bool { return len(r.Views) == 0 })
	}
	if t.Type != syntax.OnTable {
		return j.everyone
	}
	return j.viewers
}
