package function

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Plan creates the function by Terraform, and updates it by SQL. CREATE OR REPLACE
// resets all that it does not repeat, so Terraform's would take the search path
// from a SECURITY DEFINER function. Nor may one be created without that path.
func Plan(want Want, got Got) (object.Plan, error) {
	f := want.Object
	if !got.Exists {
		if f = f.withResult(); f.terraformFinds() && len(f.Settings) == 0 && !cutShort.MatchString(f.Body) {
			return object.Steps(object.TerraformCreate(f)), nil
		}
		f.Returns = cmp.Or(f.Returns, "void")
		return object.Steps(object.SQL(object.Create, f.definition("CREATE", "")...)), nil
	}
	unlisted := settings.Parse(got.Facts.Settings)
	for name := range got.Object.Settings {
		delete(unlisted, name)
	}
	maps.Copy(unlisted, f.Settings)
	f.Settings, f.Returns = unlisted, got.Object.Returns
	return object.Steps(object.SQL(object.Update, f.definition("CREATE OR REPLACE", got.Facts.Clauses)...).Making(got.Changes)), nil
}

// cutShort matches a body that would end Terraform's own dollar quotes, or of which it would keep only what lies between two others.
var cutShort = regexp.MustCompile(`(?si)\$function(\$|$)|\$[a-z]*\$\s.*\s\$[a-z]*\$`)

// terraformFinds reports whether Terraform can reach the function, and parse its ID.
func (f Function) terraformFinds() bool {
	return syntax.Connectable.MatchString(f.Database) && !strings.ContainsAny(f.Database+f.Schema+f.Name, ".('")
}

func (f Function) definition(verb, otherClauses string) []string {
	var args []string
	for _, a := range f.Args {
		args = append(args, a.declaration())
	}
	clauses := slices.Concat([]string{
		verb + " FUNCTION " + postgres.Ident(f.Schema, f.Name) + "(" + strings.Join(args, ", ") + ")",
		"RETURNS " + f.Returns, "LANGUAGE " + postgres.Ident(f.Language), f.Volatility, "PARALLEL " + f.Parallel, otherClauses,
	}, f.Settings.Statements("", nil))
	if f.SecurityDefiner {
		clauses = append(clauses, "SECURITY DEFINER")
	}
	if f.Strict {
		clauses = append(clauses, "STRICT")
	}
	// Names in the spec must mean what they mean to Terraform.
	return []string{"SET LOCAL search_path TO DEFAULT", strings.Join(clauses, " ") + " AS " + postgres.Literal(f.Body)}
}

// withResult fills in returns, which Terraform gets wrong for INOUT and several OUT arguments.
func (f Function) withResult() Function {
	outputs := slices.DeleteFunc(slices.Clone(f.Args), func(a Argument) bool { return !strings.HasSuffix(a.Mode, "OUT") })
	switch {
	case f.Returns != "":
	case len(outputs) == 1:
		f.Returns = outputs[0].Type
	case len(outputs) > 1:
		f.Returns = "record"
	}
	return f
}

func (a Argument) declaration() string {
	text := a.Mode
	if a.Name != "" {
		text += " " + postgres.Ident(a.Name)
	}
	if text += " " + a.Type; a.Default != "" {
		text += " DEFAULT " + a.Default
	}
	return text
}

// PlanDelete also uses SQL if an argument's type has a dot, as Terraform cannot parse that ID.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || want.Object.terraformFinds() && strings.Count(want.Object.ID(), ".") == 2 {
		return object.DeleteByTerraform(want, got)
	}
	statement := "DROP FUNCTION " + got.Facts.Signature
	if want.Object.DropCascade {
		statement += " CASCADE"
	}
	return object.Steps(object.SQL(object.Delete, statement)), nil
}

func needs(want Want, got Got) postgres.Needs {
	f, server := want.Object, got.Server
	trusted := postgres.Needs{{
		Met:       "SELECT lanpltrusted FROM pg_language WHERE lanname = " + postgres.Literal(f.Language),
		Otherwise: "only a superuser may use the untrusted language " + f.Language,
	}}
	var had settings.Settings
	if got.Exists {
		had = got.Object.Settings
	}
	toWrite := slices.Concat(trusted, server.NeedsPrivilege("USAGE", "LANGUAGE", f.Language), server.NeedsPrivilege("CREATE", "SCHEMA", f.Schema), f.Settings.Needs(server, had))
	return append(server.NeedsRightsOf(got.Facts.Owner), toWrite.If(!want.Deleting)...)
}
