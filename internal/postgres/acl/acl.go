// Package acl reads what an access list gives one role, and works out the least
// statements that change it.
package acl

import (
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Holding is what one role holds on one object.
type Holding struct{ Held, Grantable []string }

// An Entry is a privilege that a third role has granted. Only that role can revoke it.
type Entry struct {
	Grantor, Privilege string
	Grantable          bool
}

// holding aggregates entries of the column acl: the Holding that the column owner or
// the admin gave as held and grantable, and the other Entries as others.
const holding = `coalesce(array_agg(DISTINCT privilege_type) FILTER (WHERE ours), '{}') AS held,
	coalesce(array_agg(DISTINCT privilege_type) FILTER (WHERE ours AND is_grantable), '{}') AS grantable,
	json_agg(json_build_object('grantor', pg_get_userbyid(grantor), 'privilege', privilege_type, 'grantable', is_grantable)) FILTER (WHERE NOT ours) AS others
	FROM aclexplode(nullif(acl, '{}')), LATERAL (SELECT grantor = owner OR pg_get_userbyid(grantor) = current_user AS ours) whose`

// HoldingOf joins held, grantable and others for the role named $1, from the columns acl and owner.
const HoldingOf = `LATERAL (SELECT ` + holding + `
	WHERE grantee = CASE WHEN $1 = 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = $1) END) holding`

// Holders is a JSON object that has the same for every role in the list, by its name.
const Holders = `(SELECT json_object_agg(CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END, holding)
	FROM (SELECT grantee, ` + holding + ` GROUP BY grantee) holding)`

// ByGrantor is what each third role has given.
func ByGrantor(entries []Entry) map[string]Holding {
	all := map[string]Holding{}
	for _, e := range entries {
		h := all[e.Grantor]
		if h.Held = append(h.Held, e.Privilege); e.Grantable {
			h.Grantable = append(h.Grantable, e.Privilege)
		}
		all[e.Grantor] = h
	}
	return all
}

// Entries is the SQL for columns that change with what an access list gives a
// role. A list that is null gives the defaults, so it differs from an empty one.
func Entries(list, role string) string {
	return list + ` IS NULL, ARRAY(SELECT x FROM aclexplode(nullif(` + list + `, '{}')) x
		WHERE grantee = CASE WHEN ` + role + ` = 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = ` + role + `) END)`
}

// A Change is what a holding lacks, and what it has too much of.
type Change struct{ Grant, Revoke, RevokeOption []string }

// To is the change that leaves exactly these privileges, with or without the grant option.
func (h Holding) To(want []string, option bool) Change {
	c := Change{Grant: names.Without(want, h.Held), Revoke: names.Without(h.Held, want)}
	if option {
		c.Grant = names.Without(want, h.Grantable)
	} else {
		c.RevokeOption = names.Without(h.Grantable, c.Revoke)
	}
	return c
}

// ToAtLeast is the change that adds these privileges, and takes none away.
func (h Holding) ToAtLeast(want []string) Change { return Change{Grant: names.Without(want, h.Held)} }

// Gives is the part of the change that adds.
func (c Change) Gives() Change { return Change{Grant: c.Grant} }

// Takes is the part of the change that takes away.
func (c Change) Takes() Change { return Change{Revoke: c.Revoke, RevokeOption: c.RevokeOption} }

// None reports whether there is nothing to change.
func (c Change) None() bool { return len(c.Grant) == 0 && !c.Loses() }

// Loses reports whether the change takes anything away.
func (c Change) Loses() bool { return len(c.Revoke)+len(c.RevokeOption) > 0 }

// A Target is what a change applies to.
type Target struct {
	// Prefix starts each statement, Column follows each privilege, and On names the object. All are SQL.
	Prefix, Column, On string
	Roles              []string
	WithGrantOption    bool
}

// Statements make the change.
func (c Change) Statements(t Target) (sql []string) {
	list := func(privileges []string) string {
		return postgres.List(privileges, func(p string) string { return p + t.Column }) + " ON " + t.On
	}
	// PostgreSQL takes the quoted name "public" for the keyword too.
	role, option := postgres.List(t.Roles, func(r string) string { return postgres.Ident(r) }), ""
	if t.WithGrantOption {
		option = " WITH GRANT OPTION"
	}
	if len(c.Revoke) > 0 {
		sql = append(sql, t.Prefix+"REVOKE "+list(c.Revoke)+" FROM "+role)
	}
	if len(c.RevokeOption) > 0 {
		sql = append(sql, t.Prefix+"REVOKE GRANT OPTION FOR "+list(c.RevokeOption)+" FROM "+role)
	}
	if len(c.Grant) > 0 {
		sql = append(sql, t.Prefix+"GRANT "+list(c.Grant)+" TO "+role+option)
	}
	return sql
}

// Without is the holding apart from some privileges.
func (h Holding) Without(others Set) Holding {
	if others == 0 {
		return h
	}
	return Holding{Held: names.Without(h.Held, others.Names()), Grantable: names.Without(h.Grantable, others.Names())}
}
