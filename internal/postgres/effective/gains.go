package effective

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Gain is how a login could give itself a privilege that it lacks.
type Gain struct {
	Login *Role
	How   string
}

// WhoCould lists, by name, the logins that have no path, but need nobody's help to get one.
func (c *Catalog) WhoCould(q Question) (all []Gain) {
	for _, role := range c.roles.All {
		if !role.Login || c.Reach(role).usable(q) != nil {
			continue
		}
		if how := c.gain(role, q); how != "" {
			all = append(all, Gain{role, how})
		}
	}
	return all
}

// An opening is a role that a login may grant to itself, and what allows that.
type opening struct {
	role *Role
	by   string
}

func (c *Catalog) gain(login *Role, q Question) string {
	gains := func(regrants bool, joined ...opening) bool {
		r := c.joining(login, joined).Reach(login)
		r.regrants = regrants
		return r.usable(q) != nil
	}
	openings := c.openings(login)
	if !gains(true, openings...) {
		return ""
	}
	if gains(true) {
		return "as an owner, it may grant itself what is missing"
	}
	for _, regrants := range []bool{false, true} {
		if i := slices.IndexFunc(openings, func(o opening) bool { return gains(regrants, o) }); i >= 0 {
			return "it may join " + openings[i].role.Name + ", by " + openings[i].by
		}
	}
	return "it may join several roles, by " + openings[0].by
}

// joining returns the catalog as it would be after a login has used some openings. The views that it owns gain too.
func (c *Catalog) joining(login *Role, openings []opening) *Catalog {
	var added []membership
	for _, o := range openings {
		// Before 16 the member's own attribute decides, which CREATEROLE may change.
		inherit := c.roles.major >= perGrantOptions || login.inherit || o.by == createRole
		added = append(added, membership{of: o.role, inherit: inherit, set: true})
	}
	after := *c
	after.actors, after.supposed = map[uint32]*actor{}, map[*Role][]membership{login: added}
	return &after
}

const createRole = "CREATEROLE"

// openings includes those that only come up after joining. Only a superuser may grant a superuser role.
func (c *Catalog) openings(login *Role) (all []opening) {
	seen := map[*Role]bool{login: true}
	add := func(r *Role, by string) {
		if !seen[r] && !r.Superuser && r.Name != postgres.DatabaseOwner {
			seen[r], all = true, append(all, opening{r, by})
		}
	}
	for known := -1; known < len(all); {
		known = len(all)
		// A mix of both sorts of membership may be more than it can act as, which errs towards "could".
		for _, held := range c.joining(login, all).follow(login, func(m membership) bool { return m.inherit || m.set }) {
			if held.role.createRole && c.roles.major < perGrantOptions {
				for _, r := range c.roles.All {
					add(r, createRole)
				}
			}
			for _, m := range held.role.memberships {
				if m.admin {
					add(m.of, "the ADMIN OPTION of "+held.role.Name)
				}
			}
		}
	}
	return all
}
