package effective

import (
	"math"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Two grantees that are no roles: everyone, and whoever is a superuser.
const (
	public     uint32 = 0
	superusers uint32 = math.MaxUint32
)

// A chain is a way along memberships. It starts at a link with no previous one.
type chain struct {
	role     *Role
	previous *chain
	length   int
}

// names lists the roles after the start.
func (c *chain) names() (all []string) {
	for ; c.previous != nil; c = c.previous {
		all = append(all, c.role.Name)
	}
	slices.Reverse(all)
	return all
}

// memberships includes the one that the database's owner has without a grant.
func (c *Catalog) memberships(r *Role) []membership {
	if owners := c.roles.Named(postgres.DatabaseOwner); owners != nil && r.OID == c.Database.owner {
		return append(slices.Clip(r.memberships), membership{of: owners, inherit: r.inherit || c.roles.major >= perGrantOptions, set: true})
	}
	return r.memberships
}

// follow returns the shortest chain to each role that such memberships lead to, the nearest first, starting with the role itself.
func (c *Catalog) follow(from *Role, such func(membership) bool) []*chain {
	chains, seen := []*chain{{role: from}}, map[uint32]bool{from.OID: true}
	for i := 0; i < len(chains); i++ {
		for _, m := range c.memberships(chains[i].role) {
			if such(m) && !seen[m.of.OID] {
				seen[m.of.OID] = true
				chains = append(chains, &chain{role: m.of, previous: chains[i], length: chains[i].length + 1})
			}
		}
	}
	return chains
}

func inherited(m membership) bool { return m.inherit }
func settable(m membership) bool  { return m.set }
func whatever(membership) bool    { return true }

// An actor is a role as the current user, or as a view's owner.
type actor struct {
	*Role
	// inherits has each grantee whose privileges it holds.
	inherits map[uint32]*chain
}

func (c *Catalog) newActor(r *Role) *actor {
	chains := c.follow(r, inherited)
	a := &actor{Role: r, inherits: map[uint32]*chain{public: chains[0]}}
	if r.Superuser {
		a.inherits[superusers] = chains[0]
	}
	for _, to := range chains {
		a.inherits[to.role.OID] = to
	}
	return a
}

func (c *Catalog) actor(oid uint32) *actor {
	if c.actors[oid] == nil {
		r := c.roles.byOID[oid]
		if r == nil { // It is newer than the roles that were read.
			r = &Role{OID: oid}
		}
		c.actors[oid] = c.newActor(r)
	}
	return c.actors[oid]
}

// limitedOn reports whether the table's policies pick the rows for the actor.
func (a *actor) limitedOn(table *Object, privilege string) bool {
	exempt := a.Superuser || a.bypassRLS || !table.forced && a.inherits[table.owner] != nil
	return table.RowSecurity && !exempt && (privilege == "SELECT" || writeBits[privilege] != 0)
}

// predefined returns the roles of PostgreSQL's that have a privilege on every object of a type.
func predefined(t Type, privilege string) []string {
	switch {
	case t == Schema && privilege == "USAGE":
		return []string{"pg_read_all_data", "pg_write_all_data"}
	case privilege == "SELECT":
		return []string{"pg_read_all_data"}
	case writeBits[privilege] != 0:
		return []string{"pg_write_all_data"}
	case privilege == "MAINTAIN":
		return []string{"pg_maintain"}
	}
	return nil
}

// grants lists all that gives a privilege on the object.
func (c *Catalog) grants(o *Object, privilege string) []grant {
	all := append(make([]grant, 0, 8), grant{to: superusers, everywhere: true})
	for _, g := range o.grants {
		if g.privilege == privilege {
			all = append(all, g)
		}
	}
	for _, name := range predefined(o.Type, privilege) {
		if r := c.roles.Named(name); r != nil {
			all = append(all, grant{to: r.OID, everywhere: true})
		}
	}
	return all
}

// held tells whether the actor has a privilege on the whole object, or else on which columns.
func (c *Catalog) held(a *actor, o *Object, privilege string) (whole bool, columns []string) {
	for _, g := range c.grants(o, privilege) {
		if a.inherits[g.to] == nil {
			continue
		}
		if g.columns == nil {
			return true, nil
		}
		columns = append(columns, g.columns...)
	}
	return false, columns
}

func (c *Catalog) holds(a *actor, o *Object, privilege string) bool {
	whole, _ := c.held(a, o, privilege)
	return whole
}
