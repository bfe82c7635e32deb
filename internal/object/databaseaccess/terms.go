package databaseaccess

import (
	"context"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

var (
	connect   = acl.SetOf("CONNECT")
	temporary = acl.SetOf("TEMPORARY")
	usage     = acl.SetOf("USAGE")
	create    = acl.SetOf("CREATE")
	selecting = acl.SetOf("SELECT")
	execute   = acl.SetOf("EXECUTE")
)

// terms are a spec's entries at one time, by role.
type terms map[string][]*term

// A term is an Entry that is ready to be asked about many objects.
type term struct {
	over     bool
	byType   map[string]acl.Set
	inSchema func(string) bool
	except   exceptions
}

// A stance is what a spec says about one role on one object.
type stance struct {
	// given is what it declares, and ended what the role must not have from it: by except, anything.
	given, ended acl.Set
	excepted     bool
}

func (a DatabaseAccess) terms(server postgres.Info, now time.Time, families families) terms {
	all := terms{}
	for _, e := range a.Access {
		p, _ := a.profile(e.Profile)
		set := func(objectType string, list []string) acl.Set {
			return acl.SetOf(privileges.Access{ObjectType: objectType, Privileges: list}.SpelledOut(server)...)
		}
		routines := set(syntax.OnRoutine, p.Routines)
		all[e.Role] = append(all[e.Role], &term{
			over: kind.Passed(e.Until, now), inSchema: a.scope(e), except: newExceptions(e.Except, families),
			byType: map[string]acl.Set{
				syntax.OnDatabase: connect, syntax.OnSchema: usage, syntax.OnTable: set(syntax.OnTable, p.Tables), syntax.OnSequence: set(syntax.OnSequence, p.Sequences),
				syntax.OnFunction: routines, syntax.OnProcedure: routines, syntax.OnRoutine: routines,
			},
		})
	}
	return all
}

// scope returns the test for whether an entry is about a schema.
func (a DatabaseAccess) scope(e Entry) func(string) bool {
	boundary, own := a.boundary().Regexp(), names.Patterns(e.Schemas).Regexp()
	return remembered(func(schema string) bool {
		return schema != "" && !names.SystemSchema(schema) && boundary.MatchString(schema) && (len(e.Schemas) == 0 || own.MatchString(schema))
	})
}

// remembered answers once for each name, as thousands of objects share a few schemas and roles.
func remembered(test func(string) bool) func(string) bool {
	answers := map[string]bool{}
	return func(name string) bool {
		answer, known := answers[name]
		if !known {
			answer = test(name)
			answers[name] = answer
		}
		return answer
	}
}

// on adds the role's entries up, so that one may give what another leaves out.
func (ts terms) on(role string, o object.Securable) (s stance) {
	for _, t := range ts[role] {
		switch {
		case o.Type != syntax.OnDatabase && !t.inSchema(o.Schema):
		case t.except.cover(o):
			s.excepted = s.excepted || !t.over
		case t.over:
			s.ended |= t.byType[o.Type]
		default:
			s.given |= t.byType[o.Type]
		}
	}
	if s.excepted {
		s.ended = acl.Everything
	}
	s.ended &^= s.given
	return s
}

// gifts tells other resources what a spec declares.
func gifts(ctx context.Context, s *postgres.Session, a DatabaseAccess, now time.Time) (all []object.Gift, err error) {
	families, err := readFamilies(ctx, s, a)
	if err != nil {
		return nil, err
	}
	brought, err := readBrought(ctx, s)
	ts := a.terms(s.Info, now, families)
	for role := range ts {
		all = append(all, object.Gift{Role: role, On: func(o object.Securable) acl.Set {
			if brought[o.OID] {
				return 0
			}
			return ts.on(role, o).given
		}})
	}
	return all, err
}
