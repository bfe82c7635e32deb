package function

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Plan creates the function by Terraform, and updates it by SQL. CREATE OR REPLACE
// resets all that it does not repeat, so Terraform's would take the search path
// from a SECURITY DEFINER function.
func Plan(want Want, got Got) (object.Plan, error) {
	f := want.Object
	if !got.Exists {
		return object.Steps(object.TerraformCreate(f.withResult())), nil
	}
	var args []string
	for _, a := range f.Args {
		args = append(args, a.declaration())
	}
	clauses := slices.Concat([]string{
		"CREATE OR REPLACE FUNCTION " + postgres.Ident(f.Schema, f.Name) + "(" + strings.Join(args, ", ") + ")",
		"RETURNS " + got.Object.Returns, "LANGUAGE " + postgres.Ident(f.Language), f.Volatility, "PARALLEL " + f.Parallel, got.Facts.Clauses,
	}, settings.Parse(got.Facts.Settings).Statements("", nil))
	if f.SecurityDefiner {
		clauses = append(clauses, "SECURITY DEFINER")
	}
	if f.Strict {
		clauses = append(clauses, "STRICT")
	}
	// Names in the spec must mean what they meant when Terraform created it.
	step := object.SQL(object.Update, "SET LOCAL search_path TO DEFAULT", strings.Join(clauses, " ")+" AS "+postgres.Literal(f.Body))
	return object.Steps(step.Making(got.Changes)), nil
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

// PlanDelete uses SQL if an argument's type has a dot, as Terraform cannot parse that ID.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || strings.Count(want.Object.ID(), ".") == 2 {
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
	toWrite := slices.Concat(trusted, server.NeedsPrivilege("USAGE", "LANGUAGE", f.Language), server.NeedsPrivilege("CREATE", "SCHEMA", f.Schema))
	return append(server.NeedsRightsOf(got.Facts.Owner), toWrite.If(!want.Deleting)...)
}
