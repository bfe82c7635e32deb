// Package function reads and changes a SQL function.
package function

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/routine"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Function is postgresql_function.
type Function struct {
	Name            string            `json:"name" sql:"-"`
	Database        string            `json:"database" sql:"-"`
	Schema          string            `json:"schema" sql:"-"`
	Args            []Argument        `json:"arg" sql:"arguments"`
	Returns         string            `json:"returns,omitempty" sql:"pg_get_function_result(p.oid)"`
	Language        string            `json:"language" sql:"lanname"`
	Body            string            `json:"body,omitempty" sql:"prosrc"`
	Volatility      string            `json:"volatility" sql:"CASE provolatile WHEN 'i' THEN 'IMMUTABLE' WHEN 's' THEN 'STABLE' ELSE 'VOLATILE' END"`
	Parallel        string            `json:"parallel" sql:"CASE proparallel WHEN 's' THEN 'SAFE' WHEN 'r' THEN 'RESTRICTED' ELSE 'UNSAFE' END"`
	SecurityDefiner bool              `json:"security_definer" sql:"prosecdef"`
	Strict          bool              `json:"strict" sql:"proisstrict"`
	Settings        settings.Settings `json:"settings" sql:"-"`
	DropCascade     bool              `json:"drop_cascade" sql:"-"`
}

// An Argument is one of a function's.
type Argument struct {
	Name    string `json:"name,omitempty"`
	Type    string `json:"type"`
	Mode    string `json:"mode"`
	Default string `json:"default,omitempty"`
}

// ID implements object.Object.
func (f Function) ID() string {
	return f.Database + "." + f.Schema + "." + f.Name + "(" + strings.Join(f.inputs(), ",") + ")"
}

type (
	// Want is what a plan should reach.
	Want = object.Want[Function]
	// Got is what it starts from.
	Got = object.Got[Function, Facts]
)

// Definition is that of the kind Function.
var Definition = object.Definition[Function, Facts]{
	Defaults:  Function{Schema: syntax.Public, Language: "plpgsql", Volatility: "VOLATILE", Parallel: "UNSAFE"},
	Normalize: normalize,
	Classes:   []object.Class{object.Functions},
	Covers: func(f Function) []object.Cover {
		return []object.Cover{{Class: object.Functions, Path: []string{f.Database, f.Schema, f.Name}, Parts: [][]string{{routine.TypesKey(f.inputs())}}}}
	},
	System: func(_ *postgres.Session, f Function) bool { return names.SystemSchema(f.Schema) },
	Touches: func(f Function) tenancy.Touches {
		return shared.Within(tenancy.Listed("Function"), f.Database, "schema", f.Schema).Names("settings", tenancy.Setting, f.Settings.Names()...)
	},
	Read:       Read,
	Watch:      func(_ postgres.Info, f Function) drift.Probe { return table.Probe(f.Schema, f.Name) },
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
}

// inputs are the argument types that identify the function.
func (f Function) inputs() (types []string) {
	for _, a := range f.Args {
		if a.Mode != "OUT" {
			types = append(types, a.Type)
		}
	}
	return types
}

var tableResult = regexp.MustCompile(`(?si)^TABLE\s*\((.*)\)$`)

func normalize(f *Function) error {
	f.Language, f.Returns = strings.ToLower(f.Language), strings.TrimSpace(f.Returns)
	f.Volatility, f.Parallel = strings.ToUpper(f.Volatility), strings.ToUpper(f.Parallel)
	result := f.Returns
	if m := tableResult.FindStringSubmatch(result); m != nil {
		result = m[1]
	}
	if !syntax.TypeList.MatchString(result) {
		return kind.Invalid("returns", "must be a type, SETOF a type, or TABLE(name type, ...)")
	}
	f.Args = append([]Argument{}, f.Args...)
	for i := range f.Args {
		a := &f.Args[i]
		a.Name, a.Type, a.Mode = names.Fold(a.Name), strings.TrimSpace(a.Type), cmp.Or(strings.ToUpper(a.Mode), "IN")
		if len(routine.SplitList(a.Type)) != 1 {
			return kind.Invalid("arg", "type of item %d must be one type", i)
		}
		if !syntax.IsExpression(a.Default) {
			return kind.Invalid("arg", "default of item %d must %s", i, syntax.ExpressionForms)
		}
	}
	return f.Settings.Normalize("settings")
}
