package effective

import (
	"cmp"
	"slices"
)

// A Question asks about one privilege on one object of a Catalog.
type Question struct {
	Object    *Object
	Privilege string
	// Direct leaves out views and parents.
	Direct bool
}

// A Reach is all that one role can act as, in one database.
type Reach struct {
	catalog *Catalog
	// selves starts with the role itself. The others take a SET ROLE.
	selves []self
	// holders has, for each grantee, the selves that hold its privileges, the plainest first.
	holders map[uint32][]self
	// regrants has an owner hold all privileges, as it could grant them to itself.
	regrants bool
}

// A self is an actor, and the way to become it.
type self struct {
	*actor
	set *chain
}

// Reach prepares the answers for a role.
func (c *Catalog) Reach(role *Role) *Reach { return c.reachOf(c.actor(role.OID)) }

func (c *Catalog) reachOf(a *actor) *Reach {
	r := &Reach{catalog: c, selves: []self{{a, &chain{role: a.Role}}}, holders: map[uint32][]self{}}
	if !a.Superuser {
		for _, to := range c.follow(a.Role, settable)[1:] {
			r.selves = append(r.selves, self{c.actor(to.role.OID), to})
		}
	}
	for _, s := range r.selves {
		for grantee := range s.inherits {
			r.holders[grantee] = append(r.holders[grantee], s)
		}
	}
	for grantee, all := range r.holders {
		slices.SortStableFunc(all, func(a, b self) int {
			return cmp.Or(falseFirst(a.set.length > 0, b.set.length > 0), a.inherits[grantee].length-b.inherits[grantee].length)
		})
	}
	return r
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// Connects reports whether the role can log in to the database. CONNECT is checked before any SET ROLE.
func (r *Reach) Connects() bool {
	c, login := r.catalog, r.selves[0]
	if !login.Login || login.Barred || c.Closed || c.full && !login.Superuser {
		return false
	}
	return c.holds(login.actor, c.Database, "CONNECT") || r.regrants && r.holders[c.Database.owner] != nil
}

// Paths are the ways in which the role has the privilege once it is connected, the fullest and plainest
// first. Each grant appears with its shortest chain of memberships.
func (r *Reach) Paths(q Question) (paths []Path) {
	doors := map[*actor][]*door{}
	doorsOf := func(s self) []*door {
		if _, known := doors[s.actor]; !known {
			doors[s.actor] = (&attempt{Catalog: r.catalog, by: s.actor, privilege: q.Privilege}).doors(q.Object, q.Direct)
		}
		return doors[s.actor]
	}
	for _, o := range candidates(q) {
		grants := r.catalog.grants(o, q.Privilege)
		if r.regrants {
			grants = append(grants, grant{to: o.owner})
		}
		for _, g := range grants {
			// What a role may do everywhere is told once.
			if !g.everywhere || !slices.ContainsFunc(paths, func(p Path) bool { return p.grant.everywhere && p.grant.to == g.to && !p.RowSecurity }) {
				paths = append(paths, r.pathsBy(g, o, q.Privilege, doorsOf)...)
			}
		}
	}
	slices.SortStableFunc(paths, func(a, b Path) int {
		return cmp.Or(falseFirst(a.door.below != nil, b.door.below != nil), falseFirst(a.Columns != nil, b.Columns != nil),
			falseFirst(a.self.set.length > 0, b.self.set.length > 0), falseFirst(a.grant.to == public, b.grant.to == public), a.inherited().length-b.inherited().length)
	})
	if len(paths) > 1 && r.selves[0].Superuser {
		return paths[:1]
	}
	return paths
}

// candidates are the object, and all that may turn out to be a door to it.
func candidates(q Question) []*Object {
	if q.Direct || len(q.Object.above) == 0 {
		return []*Object{q.Object}
	}
	var all []*Object
	for _, d := range climb([]*door{{Object: q.Object}}, func(_ *door, o *Object) *door { return &door{Object: o} }) {
		all = append(all, d.Object)
	}
	return all
}

// pathsBy returns the plainest use of a grant. If row security limits that, it adds one that is free of it.
func (r *Reach) pathsBy(g grant, o *Object, privilege string, doorsOf func(self) []*door) (paths []Path) {
	for _, s := range r.holders[g.to] {
		if privilege == "CONNECT" && s.set.length > 0 || !r.finds(s, o) {
			continue
		}
		for _, d := range doorsOf(s) {
			if d.Object != o || d.limited && paths != nil {
				continue
			}
			paths = append(paths, Path{Privilege: privilege, Columns: g.columns, RowSecurity: d.limited, self: s, grant: g, door: d})
			if !d.limited {
				return paths
			}
		}
	}
	return paths
}

// finds reports whether the actor may look up the object's name.
func (r *Reach) finds(s self, o *Object) bool {
	return o.in == nil || r.catalog.holds(s.actor, o.in, "USAGE") || r.regrants && s.inherits[o.in.owner] != nil
}

// An Answer is a login, and its Paths.
type Answer struct {
	Login *Role
	Paths []Path
}

// WhoCan lists the logins that can connect and have a path, by name.
func (c *Catalog) WhoCan(q Question) (all []Answer) {
	for _, role := range c.roles.All {
		if !role.Login {
			continue
		}
		if paths := c.Reach(role).usable(q); paths != nil {
			all = append(all, Answer{role, paths})
		}
	}
	return all
}

func (r *Reach) usable(q Question) []Path {
	if !r.Connects() {
		return nil
	}
	return r.Paths(q)
}
