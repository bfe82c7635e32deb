package databaseaccess

import (
	"maps"
	"slices"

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
	default:
		return 0
	}
}

// landlord reports whether a role owns the database or the schema that the target lies in.
func (j *judge) landlord(t *target, name string) bool {
	schema := j.schemas[t.Schema]
	return name == j.database.owner || schema != nil && name == schema.owner
}

// vital is what a role must still be able to do on a database or a schema, if it can now.
func (j *judge) vital(t *target, r *role) acl.Set {
	// Elsewhere, the admin stays a member of the owner.
	needsOwn := r.Name == j.server.Admin && j.server.IAM
	switch {
	case r.Superuser || r.Name == postgres.DatabaseOwner:
		return 0
	case t == j.database && (needsOwn || r.Serves || len(r.Owns) > 0):
		return connect
	case t != j.database && r.Name == j.database.owner:
		return usage | create
	case t != j.database && (needsOwn || slices.Contains(r.Owns, t.Schema)):
		return usage
	default:
		return 0
	}
}

// spare gives each role what is vital to it, where it has that only from PUBLIC or a group that is about to lose it.
func (j *judge) spare(t *target, takes []take, first int) {
	if len(takes) == 0 || j.obstacle(t, t.owner) != "" {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(j.roles)) {
		r := j.roles[name]
		var before, after acl.Set
		for _, e := range t.entries {
			if e.Grantee == syntax.Public || slices.Contains(r.Inherits, e.Grantee) {
				before, after = before|e.Held, after|left(e, takes).Held
			}
		}
		if slices.Contains(j.listed, name) {
			after |= j.own.on(name, t.Securable).given
		}
		if name == j.server.Admin && !j.server.IAM {
			continue
		}
		if lost := j.vital(t, r) & before &^ after; lost != 0 {
			j.add(t, first, name, change{why: sparing, grantor: t.owner, from: t.held(name), privileges: lost}, nil)
		}
	}
}
