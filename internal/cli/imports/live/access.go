package live

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A catalog has the access lists of one database, or those of the server.
type catalog struct {
	server postgres.Info
	// owner is the database's.
	database, owner   string
	objects, defaults []securable
}

// An access is what describes a catalog.
type access struct {
	grants   []draft.Grant
	defaults []defaultGrant
	gaps     []gap
}

type defaultGrant struct {
	draft.Grant
	owner string
}

// A gap is access that no resource can describe.
type gap struct{ about, why string }

// The reasons for a gap.
const (
	byThirdRole   = "a third role granted them, and a Grant would give them once more in the owner's name"
	onForeign     = "the object belongs to the system, to the service or to an extension"
	toReserved    = "the role belongs to the system or to the service"
	unnamed       = "a Grant cannot name the object"
	ownerNarrowed = "the owner has given up some of its own, which no Grant takes away"
)

// access describes the catalog exactly, or names the gaps. It does no I/O.
func (c catalog) access() (a access) {
	scopes := map[draft.Scope]draft.Holdings{}
	for _, o := range c.objects {
		for role, held := range c.holdings(o, &a.gaps) {
			scope, target := c.scope(o, role), draft.Target{Object: o.Name, Column: o.Column}
			if o.Type == syntax.OnDatabase {
				target.Object = ""
			}
			if scopes[scope] == nil {
				scopes[scope] = draft.Holdings{}
			}
			scopes[scope][target] = held
		}
	}
	future := newFuture(c)
	for _, scope := range slices.SortedFunc(maps.Keys(scopes), draft.Scope.Compare) {
		grants, mixed := scopes[scope].Grants(scope)
		if all, ok := future.covers(scope, scopes[scope]); ok && mixed == nil {
			grants = []draft.Grant{all}
		}
		a.grants = append(a.grants, grants...)
		for _, name := range mixed {
			if scope.Type == syntax.OnDatabase {
				name = scope.Database
			}
			a.gaps = append(a.gaps, gap{c.about(securable{Type: scope.Type, Schema: scope.Schema, Name: name}, scope.Role), draft.MixedOption})
		}
	}
	for _, o := range c.defaults {
		held := c.holdings(o, &a.gaps)
		for _, role := range slices.Sorted(maps.Keys(held)) {
			if grants, _ := (draft.Holdings{{}: held[role]}).Grants(c.scope(o, role)); grants != nil {
				a.defaults = append(a.defaults, defaultGrant{grants[0], o.Owner})
			} else {
				a.gaps = append(a.gaps, gap{c.about(o, role), draft.MixedOption})
			}
		}
	}
	slices.SortFunc(a.gaps, func(a, b gap) int { return cmp.Or(cmp.Compare(a.why, b.why), cmp.Compare(a.about, b.about)) })
	a.gaps = slices.Compact(a.gaps)
	return a
}

func (c catalog) scope(o securable, role string) draft.Scope {
	if o.Type == syntax.OnDatabase {
		return draft.Scope{Role: role, Database: o.Name, Type: o.Type}
	}
	return draft.Scope{Role: role, Database: c.database, Schema: o.Schema, Type: o.Type}
}

func (c catalog) about(o securable, role string) string {
	name := strings.Join(slices.DeleteFunc([]string{o.Schema, o.Name, o.Column}, func(s string) bool { return s == "" }), ".")
	if o.Default {
		return within(fmt.Sprintf("default privileges of %s on the %ss of %s", role, o.Type, o.Owner), strings.TrimSuffix(c.database+"."+o.Schema, "."))
	}
	return within(fmt.Sprintf("privileges of %s on %s %s", role, o.Type, name), c.database)
}

// holdings are what each role has on an object, where that is worth a resource and one can say it.
func (c catalog) holdings(o securable, gaps *[]gap) map[string]acl.Holding {
	if o.Items == nil {
		return nil
	}
	held, passedOn := c.byGrantor(o)
	foreign := o.Foreign || servicesOwn(c.server, o.Owner) && (o.Default || o.Schema != "" && !o.publicSchema())
	if builtIn := c.builtIn(o); slices.Equal(held[syntax.Public].Held, builtIn) {
		delete(held, syntax.Public)
		passedOn = slices.DeleteFunc(passedOn, func(i *item) bool { return i.Grantee == syntax.Public && len(names.Without(i.Held, builtIn)) == 0 })
	} else {
		held[syntax.Public] = acl.Holding{Held: held[syntax.Public].Held} // It may hold nothing.
	}
	leaveOut := func(role, why string) {
		// What came with a foreign object is no news.
		if delete(held, role); !foreign || role != syntax.Public && !reserved(c.server, role) {
			*gaps = append(*gaps, gap{c.about(o, role), why})
		}
	}
	if o.Narrowed && !foreign {
		leaveOut(o.Owner, ownerNarrowed)
	}
	for _, i := range passedOn {
		if own := held[i.Grantee]; len(names.Without(i.Held, own.Held))+len(names.Without(i.Grantable, own.Grantable)) > 0 {
			leaveOut(i.Grantee, byThirdRole)
		}
	}
	for role := range held {
		switch {
		case foreign:
			leaveOut(role, onForeign)
		case reserved(c.server, role):
			leaveOut(role, toReserved)
		case !o.nameable():
			leaveOut(role, unnamed)
		}
	}
	return held
}

// byGrantor returns what the owner or the admin gave each role, which is all that a Grant counts, and the other items.
func (c catalog) byGrantor(o securable) (held map[string]acl.Holding, passedOn []*item) {
	held = make(map[string]acl.Holding, len(o.Items))
	for _, i := range o.Items {
		before, twice := held[i.Grantee]
		switch {
		case i.Grantee == o.Owner && (!o.Default || o.Schema == ""):
		case i.Grantor != o.Owner && i.Grantor != c.server.Admin:
			passedOn = append(passedOn, i)
		case twice:
			held[i.Grantee] = acl.Holding{Held: names.Set(slices.Concat(before.Held, i.Held)), Grantable: names.Set(slices.Concat(before.Grantable, i.Grantable))}
		default:
			held[i.Grantee] = i.Holding
		}
	}
	return held, passedOn
}

// builtIn is what PUBLIC has on such an object without being told.
func (c catalog) builtIn(o securable) []string {
	switch {
	case o.Default && o.Schema != "":
		return nil
	case o.Type == syntax.OnDatabase:
		return []string{"CONNECT", "TEMPORARY"}
	case o.publicSchema() && c.server.Major >= 15:
		return []string{"USAGE"}
	case o.publicSchema(), slices.Contains([]string{syntax.OnRoutine, syntax.OnFunction, syntax.OnType, syntax.OnLanguage}, o.Type):
		return syntax.PrivilegesOn[o.Type]
	default:
		return nil
	}
}

func (o securable) publicSchema() bool { return o.Type == syntax.OnSchema && o.Schema == syntax.Public }

// nameable keeps one odd name from spoiling the Grant of all the others.
func (o securable) nameable() bool {
	if _, types, typed := strings.Cut(o.Name, "("); o.Type == syntax.OnRoutine && typed && !syntax.TypeList.MatchString(strings.TrimSuffix(types, ")")) {
		return false
	}
	return !o.Nameless && len(o.Name) <= maxEntry && kind.CheckText(o.Name) == nil && kind.CheckText(o.Column) == nil
}

// maxEntry is the length that admission allows an item of objects.
const maxEntry = 512
