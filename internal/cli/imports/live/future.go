package live

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A future knows what roles get on the tables and sequences that are yet to be made.
// A Grant on all of a schema gives that too, so it may stand only where it adds nothing.
type future struct {
	// objects are by schema and type.
	objects map[[2]string][]securable
	// creators are, by schema, the roles that own something in it, or may create there.
	creators map[string]map[string]bool
	// promised is by creator, schema, type and role. The schema is "" for the whole database.
	promised map[[4]string]acl.Holding
	// onColumns is by schema, table and role.
	onColumns map[[3]string]bool
}

func newFuture(c catalog) future {
	f := future{map[[2]string][]securable{}, map[string]map[string]bool{}, map[[4]string]acl.Holding{}, map[[3]string]bool{}}
	creates := func(schema, role string) {
		if role == postgres.DatabaseOwner {
			role = c.owner
		}
		if f.creators[schema] == nil {
			f.creators[schema] = map[string]bool{}
		}
		f.creators[schema][role] = true
	}
	for _, o := range c.objects {
		switch o.Type {
		case syntax.OnTable, syntax.OnSequence:
			f.objects[[2]string{o.Schema, o.Type}] = append(f.objects[[2]string{o.Schema, o.Type}], o)
			creates(o.Schema, o.Owner)
		case syntax.OnSchema:
			creates(o.Schema, o.Owner)
			for _, i := range o.Items {
				if slices.Contains(i.Held, "CREATE") {
					creates(o.Schema, i.Grantee)
				}
			}
		case syntax.OnColumn:
			for _, i := range o.Items {
				f.onColumns[[3]string{o.Schema, o.Name, i.Grantee}] = true
			}
		}
	}
	for _, o := range c.defaults {
		for _, i := range o.Items {
			f.promised[[4]string{o.Owner, o.Schema, o.Type, i.Grantee}] = i.Holding
		}
	}
	return f
}

// covers returns the one Grant on all objects of the scope that says just what the holdings and the default privileges do.
func (f future) covers(s draft.Scope, holdings draft.Holdings) (all draft.Grant, ok bool) {
	objects := f.objects[[2]string{s.Schema, s.Type}]
	promised, ok := f.promise(s)
	if !ok || len(objects) == 0 {
		return all, false
	}
	all = draft.Grant{Scope: s, Privileges: promised.Held, Grantable: len(promised.Grantable) > 0}
	for _, o := range objects {
		held, holds := holdings[draft.Target{Object: o.Name}]
		switch {
		case holds && same(held, promised):
		case holds, !f.canExcept(o, s.Role):
			return all, false
		default:
			all.Except = append(all.Except, o.Name)
		}
	}
	return all, len(all.Except) <= min(len(holdings), kind.MaxItems)
}

// promise is what the role gets on a new object, if that is the same whoever creates it.
func (f future) promise(s draft.Scope) (promised acl.Holding, ok bool) {
	for creator := range f.creators[s.Schema] {
		here, anywhere := f.promised[[4]string{creator, s.Schema, s.Type, s.Role}], f.promised[[4]string{creator, "", s.Type, s.Role}]
		h := acl.Holding{Held: names.Set(slices.Concat(here.Held, anywhere.Held)), Grantable: names.Set(slices.Concat(here.Grantable, anywhere.Grantable))}
		if creator == s.Role || len(h.Held) == 0 || ok && !same(h, promised) {
			return h, false
		}
		promised, ok = h, true
	}
	return promised, ok
}

// canExcept reports whether except can name just this object, and would take nothing away.
// It reads patterns and qualified names, and takes a table's partitions along.
func (f future) canExcept(o securable, role string) bool {
	return !o.Foreign && !o.Partitioned && o.nameable() && !strings.ContainsAny(o.Name, "*?") && !strings.HasPrefix(o.Name, o.Schema+".") &&
		!f.onColumns[[3]string{o.Schema, o.Name, role}] &&
		!slices.ContainsFunc(o.Items, func(i *item) bool { return i.Grantee == role })
}

func same(a, b acl.Holding) bool {
	return slices.Equal(a.Held, b.Held) && slices.Equal(a.Grantable, b.Grantable)
}
