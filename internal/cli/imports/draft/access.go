package draft

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Scope is one role, and the objects of one type in one schema or database.
type Scope struct{ Role, Database, Schema, Type string }

// Compare orders scopes.
func (s Scope) Compare(o Scope) int {
	return cmp.Or(cmp.Compare(s.Role, o.Role), cmp.Compare(s.Database, o.Database), cmp.Compare(s.Schema, o.Schema), cmp.Compare(s.Type, o.Type))
}

// A Target is an object of a scope. A database and a schema are the zero Target, as the scope names them.
type Target struct{ Object, Column string }

// Holdings are all that a scope's role has. Their lists are sorted.
type Holdings map[Target]acl.Holding

// Add gives more, as GRANT does. Privileges must be in normal form.
func (h Holdings) Add(t Target, privileges []string, grantable bool) {
	join := func(a []string) []string {
		if a = names.Set(slices.Concat(a, privileges)); slices.Contains(a, syntax.All) {
			return []string{syntax.All}
		}
		return a
	}
	held := h[t]
	if held.Held = join(held.Held); grantable {
		held.Grantable = join(held.Grantable)
	}
	h[t] = held
}

// A Grant is the part of a role's holdings that one resource can describe exactly.
type Grant struct {
	Scope
	// Without Objects, it is for all of the scope but Except.
	Objects, Except, Columns, Privileges []string
	Grantable                            bool
	// part counts the pieces of a list that is too long for one resource.
	part int
}

// MixedOption says why an object that Grants returns as mixed has no manifest.
const MixedOption = "only some of the privileges may be passed on, which no resource can say; they stay as they are on the server"

// Grants puts objects with equal privileges together. The mixed ones are in no Grant.
func (h Holdings) Grants(s Scope) (grants []Grant, mixed []string) {
	if s.Type == syntax.OnColumn {
		return h.onColumns(s), nil
	}
	groups := map[string]*Grant{}
	for t, held := range h {
		grantable := len(held.Grantable) > 0
		if grantable && !slices.Equal(held.Grantable, held.Held) {
			mixed = append(mixed, t.Object)
			continue
		}
		g := Grant{Scope: s, Privileges: held.Held, Grantable: grantable}
		key := g.rights()
		if groups[key] == nil {
			groups[key] = &g
		}
		if t.Object != "" {
			groups[key].Objects = append(groups[key].Objects, t.Object)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		grants = append(grants, groups[key].split()...)
	}
	return grants, names.Set(mixed)
}

// split keeps each list within what admission takes.
func (g Grant) split() (parts []Grant) {
	if g.Objects == nil {
		return []Grant{g}
	}
	for objects := range slices.Chunk(names.Set(g.Objects), kind.MaxItems) {
		g.Objects, g.part = objects, len(parts)
		parts = append(parts, g)
	}
	return parts
}

// onColumns can say anything, as Grants may share a column by privilege.
func (h Holdings) onColumns(s Scope) (grants []Grant) {
	type right struct {
		table, privilege string
		grantable        bool
	}
	columns := map[right][]string{}
	for t, held := range h {
		for _, p := range syntax.PrivilegesOn[syntax.OnColumn] {
			if among := []string{p, syntax.All}; names.Intersect(held.Held, among) {
				r := right{t.Object, p, names.Intersect(held.Grantable, among)}
				columns[r] = append(columns[r], t.Column)
			}
		}
	}
	groups := map[string]*Grant{}
	for r, list := range columns {
		g := Grant{Scope: s, Objects: []string{r.table}, Columns: names.Set(list), Grantable: r.grantable}
		key := string(kind.Encode(g))
		if groups[key] == nil {
			groups[key] = &g
		}
		groups[key].Privileges = names.Set(append(groups[key].Privileges, r.privilege))
	}
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		g := *groups[key]
		for part, some := range slices.Collect(slices.Chunk(g.Columns, kind.MaxItems)) {
			g.Columns, g.part = some, part
			grants = append(grants, g)
		}
	}
	return grants
}

// rights tells the Grant from others on like objects.
func (g Grant) rights() string {
	text := cmp.Or(strings.ToLower(strings.Join(g.Privileges, "-")), "none")
	if g.Grantable {
		text += "-grantable"
	}
	return text
}

// Draft names the Grant after its privileges, so that a new table does not rename it.
func (g Grant) Draft() *Draft {
	d := &Draft{Kind: config.Grant, Values: g.values()}
	for field, list := range map[string][]string{"objects": g.Objects, "except": g.Except, "columns": g.Columns} {
		if len(list) > 0 {
			d.Values[field] = kind.Encode(list)
		}
	}
	if g.Type == syntax.OnColumn {
		d.Variant = slices.Clone(g.Objects)
	}
	if g.Objects != nil {
		d.Variant = append(d.Variant, g.rights())
	}
	if g.part > 0 {
		d.Variant = append(d.Variant, strconv.Itoa(g.part+1))
	}
	return d
}

// ByDefault is the same access, to what an owner creates from now on.
func (g Grant) ByDefault(owner string) *Draft {
	d := &Draft{Kind: config.DefaultPrivileges, Values: g.values()}
	d.Values["owner"] = kind.Encode(owner)
	return d
}

func (g Grant) values() kind.Values {
	v := kind.Values{"privileges": kind.Encode(append([]string{}, g.Privileges...))}
	for field, text := range map[string]string{"role": g.Role, "database": g.Database, "schema": g.Schema, "object_type": g.Type} {
		if text != "" {
			v[field] = kind.Encode(text)
		}
	}
	if g.Grantable {
		v["with_grant_option"] = kind.Encode(true)
	}
	return v
}

// String describes the scope in a note.
func (s Scope) String() string {
	text := "privileges of " + s.Role + " on " + s.Type + "s"
	if place := strings.Trim(s.Database+"."+s.Schema, "."); place != "" {
		text += " in " + place
	}
	return text
}
