// Package grant reads and changes one role's privileges on existing objects.
package grant

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/routine"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Grant is postgresql_grant.
type Grant struct {
	privileges.Access
	object.Ending
	Objects []string `json:"objects" sql:"-"`
	Columns []string `json:"columns" sql:"-"`
	Except  []string `json:"except,omitempty" sql:"-"`
}

// ID implements object.Object.
func (g Grant) ID() string {
	parts := slices.Concat([]string{g.Role, g.Database, g.Schema, g.ObjectType}, g.Objects, g.Columns)
	return strings.Join(names.Without(parts, []string{""}), "_")
}

type (
	// Want is what a plan should reach.
	Want = object.Want[Grant]
	// Got is what it starts from.
	Got = object.Got[Grant, Facts]
)

// Definition is that of the kind Grant.
var Definition = object.Definition[Grant, Facts]{
	Normalize: normalize,
	Classes:   []object.Class{object.Privileges},
	Covers:    covers,
	Gifts:     gifts,
	Beside:    []object.Class{object.Boundaries, object.DefaultPrivileges},
	Where: func(g Grant) object.Place {
		place := object.InDatabase(g.Database)
		if g.on(syntax.OnDatabase) {
			place.Database = "" // It may be closed to connections.
		}
		return place
	},
	Touches: func(g Grant) tenancy.Touches {
		if g.on(syntax.OnWrapper, syntax.OnServer) {
			return g.Touches().Names("objectType", tenancy.Kind, "ForeignServer")
		}
		return g.Touches().PowerIf(g.serverWide(), "objectType", "grant on a "+g.ObjectType+", which belongs to the whole server")
	},
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
	Losses:     func(g Grant, step object.Step) []object.Loss { return g.Losses(step.Changes, "") },
	Explain:    explain,
}

func (g Grant) on(types ...string) bool { return slices.Contains(types, g.ObjectType) }
func (g Grant) onRoutines() bool {
	return g.on(syntax.OnFunction, syntax.OnProcedure, syntax.OnRoutine)
}

// timed reports whether the Grant has an end. Its removal is then the same, whether by that time or by a deletion.
func (g Grant) timed() bool { return g.Until != "" }

func (g Grant) serverWide() bool { return g.on(syntax.OnTablespace, syntax.OnParameter) }

// inSchemasContents reports whether the Grant can be on all objects of its type in a schema.
func (g Grant) inSchemasContents() bool {
	return g.onRoutines() || g.on(syntax.OnTable, syntax.OnSequence, syntax.OnType)
}

func (g Grant) lacksCatalog(server postgres.Info) bool {
	return g.on(syntax.OnParameter) && server.Major < 15
}

// checkVersion refuses what the server is too old for.
func (g Grant) checkVersion(server postgres.Info) error {
	if g.lacksCatalog(server) {
		return kind.Invalid("object_type", "parameter needs PostgreSQL 15, and the server is %s", server.Version)
	}
	return g.CheckVersion(server)
}

var signature = regexp.MustCompile(`(?s)^([^(]*[^(\s])\s*\((.*)\)$`)

// splitObject separates a routine's name from its argument types, if it has them.
func (g Grant) splitObject(entry string) (name, types string, typed bool) {
	if m := signature.FindStringSubmatch(entry); m != nil && g.onRoutines() {
		return m[1], m[2], true
	}
	return entry, "", false
}

// plainNames are the entries without their argument types.
func (g Grant) plainNames(entries []string) []string {
	plain := []string{}
	for _, e := range entries {
		name, _, _ := g.splitObject(e)
		plain = append(plain, name)
	}
	return plain
}

func normalize(g *Grant) error {
	if err := cmp.Or(g.Normalize(), g.normalizeObjects(), g.checkExcept()); err != nil {
		return err
	}
	g.Columns, g.Except = names.Set(g.Columns), names.Set(g.Except)
	switch {
	case g.serverWide():
		g.Database, g.Schema = "", ""
	case g.on(syntax.OnDatabase, syntax.OnWrapper, syntax.OnServer, syntax.OnLanguage):
		g.Schema = "" // Terraform ignores it too.
	case g.Schema == "":
		return kind.Invalid("schema", "is required for objectType %s", g.ObjectType)
	}
	switch itself := g.on(syntax.OnDatabase, syntax.OnSchema); {
	case itself && len(g.Objects) > 0:
		return kind.Invalid("objects", "cannot be set for objectType %s", g.ObjectType)
	case !itself && !g.inSchemasContents() && len(g.Objects) == 0:
		return kind.Invalid("objects", "cannot be empty for objectType %s", g.ObjectType)
	case g.on(syntax.OnColumn) != (len(g.Columns) > 0):
		return kind.Invalid("columns", "must be set for objectType column, and only then")
	}
	return nil
}

func (g *Grant) normalizeObjects() error {
	for i, entry := range g.Objects {
		switch name, types, _ := g.splitObject(entry); {
		case len(name) > syntax.MaxName:
			return kind.Invalid("objects", "%q is longer than %d bytes", name, syntax.MaxName)
		case types != "" && !syntax.TypeList.MatchString(types):
			return kind.Invalid("objects", "%q must have only type names between its parentheses", entry)
		case g.on(syntax.OnParameter):
			g.Objects[i] = names.Fold(entry) // The server ignores their case.
		}
	}
	g.Objects = names.Set(g.Objects)
	return nil
}

// covers narrows a role's privileges in a schema down by object type, object,
// argument types, column and privilege. Only Grants on columns share by privilege.
func covers(g Grant) (all []object.Cover) {
	types, listed := []string{g.ObjectType}, []string(nil)
	if g.on(syntax.OnRoutine) {
		types = []string{syntax.OnFunction, syntax.OnProcedure}
	}
	if g.on(syntax.OnColumn) && !g.Lists(syntax.All) {
		listed = g.Privileges
	}
	add := func(objects, arguments []string) {
		all = append(all, object.Cover{
			Class: object.Privileges, Path: []string{g.Database, g.Schema, g.Role},
			Parts: [][]string{types, objects, arguments, g.Columns, listed}, Names: objects,
		})
	}
	var plain []string
	for _, entry := range g.Objects {
		if name, arguments, typed := g.splitObject(entry); typed {
			add([]string{name}, []string{routine.TypesKey(routine.SplitList(arguments))})
		} else {
			plain = append(plain, name)
		}
	}
	if len(plain) > 0 || len(g.Objects) == 0 {
		add(plain, nil)
	}
	return all
}
