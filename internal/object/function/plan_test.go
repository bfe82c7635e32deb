package function

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
)

type cases = map[string]plantest.Case[Function, Facts]

func TestPlan(t *testing.T) {
	in, out := Argument{Type: "int", Mode: "INOUT"}, Argument{Type: "text", Mode: "OUT"}
	const create, inJSON = "create:\nterraform create arg=[", `{"type":"int","mode":"INOUT"}`
	old := Function{
		Name: "f", Schema: "s", Args: []Argument{{Name: "a", Type: "int", Mode: "IN", Default: "1"}}, Returns: "integer",
		Language: "sql", Volatility: "STABLE", Parallel: "SAFE", SecurityDefiner: true, Strict: true,
	}
	edited := old
	edited.Body, edited.Returns = "SELECT 'a'", ""
	plantest.Run(t, Plan, cases{
		"NoResult":       {Want: Function{Name: "f"}, Plan: "create:\n" + `terraform create name="f"`},
		"OneOutput":      {Want: Function{Args: []Argument{in}}, Plan: create + inJSON + `] returns="int"`},
		"SeveralOutputs": {Want: Function{Args: []Argument{in, out}}, Plan: create + inJSON + `,{"type":"text","mode":"OUT"}] returns="record"`},
		"AGivenResult":   {Want: Function{Args: []Argument{in}, Returns: "SETOF int"}, Plan: create + inJSON + `] returns="SETOF int"`},
		"ReplacingRepeatsAllTheRest": {Want: edited, Got: &old, Facts: Facts{Clauses: "COST 7", Settings: []string{"search_path=s, pg_temp"}}, Plan: `update body:
			SET LOCAL search_path TO DEFAULT
			CREATE OR REPLACE FUNCTION "s"."f"(IN "a" int DEFAULT 1) RETURNS integer LANGUAGE "sql" STABLE PARALLEL SAFE COST 7 ` +
			` SET "search_path" TO 's', 'pg_temp' SECURITY DEFINER STRICT AS 'SELECT ''a'''`},
	})
}

func TestPlanDelete(t *testing.T) {
	plain, dotted := Function{Name: "f"}, Function{Name: "f", Args: []Argument{{Type: "s.t"}}}
	cascade, facts := dotted, Facts{Signature: "s.f(s.t)"}
	cascade.DropCascade = true
	plantest.Run(t, PlanDelete, cases{
		"Absent":      {Want: dotted},
		"Drop":        {Want: plain, Got: &plain, Plan: "delete:\n" + `terraform destroy name="f"`},
		"ADottedType": {Want: dotted, Got: &dotted, Facts: facts, Plan: "delete:\nDROP FUNCTION s.f(s.t)"},
		"WithCascade": {Want: cascade, Got: &dotted, Facts: facts, Plan: "delete:\nDROP FUNCTION s.f(s.t) CASCADE"},
	})
}
