package databaseaccess

import (
	"slices"
	"strings"
	"sync"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// exceptions are an entry's except.
type exceptions struct {
	// names is nil if there are none.
	names    func(fullName) bool
	families families
	// mayRecur reports whether a later object of a schema could be one of them.
	mayRecur func(schema string) bool
	// mayHavePartitions, which can be made in any schema, is also true while one is absent.
	mayHavePartitions func() bool
}

var unquote = strings.NewReplacer(`""`, `"`, `"`, "")

// forms are the ways to read a list. A name that is missed would be granted, so one in SQL's quotes counts too.
func forms(list []string) (all, dotted names.Patterns) {
	for _, entry := range list {
		for _, form := range []string{entry, unquote.Replace(entry)} {
			if all = append(all, form); strings.Contains(form, ".") {
				dotted = append(dotted, form)
			}
		}
	}
	return all, dotted
}

// matcher returns the test for whether a list has a name, with its schema or without.
func matcher(list ...string) func(fullName) bool {
	all, dotted := forms(list)
	bare, qualified := all.Regexp(), dotted.Regexp()
	return func(n fullName) bool { return bare.MatchString(n.Name) || qualified.MatchString(n.Schema+"."+n.Name) }
}

func newExceptions(list []string, families families) exceptions {
	if len(list) == 0 {
		return exceptions{}
	}
	all, dotted := forms(list)
	matches := matcher(list...)
	return exceptions{
		names: matches, families: families,
		mayRecur: remembered(func(schema string) bool {
			return len(dotted) < len(all) || dotted.Overlap(names.Patterns{schema + ".*"}) ||
				slices.ContainsFunc(families.names[schema], func(name string) bool { return matches(fullName{schema, name}) })
		}),
		mayHavePartitions: sync.OnceValue(func() bool {
			return slices.ContainsFunc(families.heads, matches) || slices.ContainsFunc(list, func(entry string) bool { return !families.has(matcher(entry)) })
		}),
	}
}

// cover fails closed for a default privilege, which would open an object that is dropped and made again.
func (x exceptions) cover(o object.Securable) bool {
	switch {
	case x.names == nil, o.Type == syntax.OnDatabase, o.Type == syntax.OnSchema:
		return false
	case o.Creator != "":
		return x.mayRecur(o.Schema) || o.Type == syntax.OnTable && x.mayHavePartitions()
	default:
		return x.names(fullName{o.Schema, o.Name}) || o.Type == syntax.OnTable && slices.ContainsFunc(x.families.ancestors[o.OID], x.names)
	}
}
