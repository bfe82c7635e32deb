package providersql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// A merger adds up the Grants of one server. Theirs each give something, while ours say all that a role has on an object.
type merger struct {
	sums        map[sumKey]*sum
	memberships map[[2]string]*membership
}

// A sumKey has an owner if it is for default privileges.
type sumKey struct {
	draft.Scope
	owner string
}

type sum struct {
	holdings draft.Holdings
	// sources are those of each object.
	sources map[string][]*resource
}

type membership struct {
	admin   bool
	inherit *bool
	sources []*resource
}

func newMerger() merger { return merger{map[sumKey]*sum{}, map[[2]string]*membership{}} }

// add takes a Grant or DefaultPrivileges. Its config is nil if the input lacks it.
func (m merger) add(r, itsConfig *resource) (err error) {
	var g grant
	// A field that is not known could narrow the Grant.
	if err := decode(kind.Encode(r.Spec.ForProvider), &g, true); err != nil {
		return err
	}
	if g.MemberOf != "" {
		m.addMembership(r, g)
		return nil
	}
	if len(g.Privileges) == 0 {
		return errors.New("it has no privileges")
	}
	one := draft.Grant{Scope: draft.Scope{Role: g.Role, Database: g.Database, Schema: g.Schema}, Columns: g.Columns, Privileges: g.Privileges, Grantable: g.WithOption == "GRANT"}
	if r.Kind == "Grant" {
		if one.Type, one.Objects, err = g.on(); err != nil {
			return err
		}
		if err = m.give(r, one, one.Draft()); err == nil && g.RevokePublic && one.Type == syntax.OnDatabase {
			m.sum(r, sumKey{Scope: draft.Scope{Role: syntax.Public, Database: g.Database, Type: syntax.OnDatabase}}, draft.Grant{})
		}
		return err
	}
	if one.Type = g.ObjectType; one.Type == syntax.OnSchema {
		one.Schema = ""
	}
	if one.Database == "" && itsConfig != nil {
		one.Database = itsConfig.Spec.database()
	}
	return m.give(r, one, one.ByDefault(g.TargetRole))
}

// give checks one resource's part on its own, so that a bad one spoils no others.
func (m merger) give(r *resource, g draft.Grant, alone *draft.Draft) error {
	if len(g.Objects) > kind.MaxItems {
		alone.Values["objects"] = kind.Encode(g.Objects[:kind.MaxItems]) // The sum is split.
	}
	if alone.Check("it"); alone.Refusal != nil {
		return alone.Refusal
	}
	text := func(field string) string { return kind.Text(alone.Normal, field) }
	g.Privileges = kind.Texts(alone.Normal["privileges"])
	m.sum(r, sumKey{draft.Scope{Role: text("role"), Database: text("database"), Schema: text("schema"), Type: text("object_type")}, text("owner")}, g)
	return nil
}

func (m merger) sum(r *resource, key sumKey, g draft.Grant) {
	if m.sums[key] == nil {
		m.sums[key] = &sum{draft.Holdings{}, map[string][]*resource{}}
	}
	s := m.sums[key]
	for _, t := range targetsOf(g.Objects, g.Columns) {
		s.holdings.Add(t, g.Privileges, g.Grantable)
		s.sources[t.Object] = append(s.sources[t.Object], r)
	}
}

// closePublicSchema is for revokePublicOnSchema, which is about the schema public whichever Schema has it.
func (m merger) closePublicSchema(r *resource) {
	if v := r.Spec.ForProvider; r.Kind == "Schema" && string(v["revokePublicOnSchema"]) == "true" {
		m.sum(r, sumKey{Scope: draft.Scope{Role: syntax.Public, Database: kind.Text(v, "database"), Schema: syntax.Public, Type: syntax.OnSchema}}, draft.Grant{})
	}
}

func (m merger) addMembership(r *resource, g grant) {
	key := [2]string{g.Role, g.MemberOf}
	if m.memberships[key] == nil {
		m.memberships[key] = &membership{inherit: g.WithInherit}
	}
	s := m.memberships[key]
	if s.inherit != nil && (g.WithInherit == nil || *g.WithInherit != *s.inherit) {
		s.inherit = nil // Where they disagree, it stays as the server has it.
	}
	s.admin, s.sources = s.admin || g.WithOption == "ADMIN", append(s.sources, r)
}

func (m merger) drafts() (all []*draft.Draft) {
	for _, key := range slices.SortedFunc(maps.Keys(m.sums), func(a, b sumKey) int { return cmp.Or(a.Compare(b.Scope), cmp.Compare(a.owner, b.owner)) }) {
		s := m.sums[key]
		grants, mixed := s.holdings.Grants(key.Scope)
		for _, g := range grants {
			d := g.Draft()
			if key.owner != "" {
				d = g.ByDefault(key.owner)
			}
			all = append(all, from(d, s.sourcesOf(g.Objects)))
		}
		for _, object := range mixed {
			d := &draft.Draft{Refusal: fmt.Errorf("on the %s %s, %s", key.Type, cmp.Or(object, key.Schema, key.Database), draft.MixedOption)}
			all = append(all, from(d, s.sourcesOf([]string{object})))
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(m.memberships), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		s := m.memberships[key]
		d := &draft.Draft{Kind: config.GrantRole, Values: kind.Values{"role": kind.Encode(key[0]), "grant_role": kind.Encode(key[1])}}
		if s.admin {
			d.Values["with_admin_option"] = kind.Encode(true)
		}
		if s.inherit != nil {
			d.Values["inherit"] = kind.Encode(s.inherit)
		}
		all = append(all, from(d, s.sources))
	}
	return all
}

func (s *sum) sourcesOf(objects []string) (sources []*resource) {
	for _, t := range targetsOf(objects, nil) {
		sources = append(sources, s.sources[t.Object]...)
	}
	slices.SortFunc(sources, byID)
	return slices.Compact(sources)
}

func from(d *draft.Draft, sources []*resource) *draft.Draft {
	inherit(d, sources)
	for theirs, ours := range map[string]string{"role": "role", "database": "database", "schema": "schema", "memberOf": "grant_role", "targetRole": "owner"} {
		sources[0].carryTwins(d, theirs, ours)
	}
	return d
}
