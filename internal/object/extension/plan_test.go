package extension

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
)

func TestPlan(t *testing.T) {
	const create = "create:\nterraform create "
	e, fixed := Extension{Name: "e"}, Facts{FixedSchema: true}
	plantest.Run(t, Plan, map[string]plantest.Case[Extension, Facts]{
		"Create":                 {Want: e, Plan: create + `name="e"`},
		"SharedSpellsOutPublic":  {Want: e, Given: plantest.Trusted, Plan: create + `name="e" schema="public"`},
		"SharedKeepsAGivenOne":   {Want: Extension{Name: "e", Schema: "s"}, Given: plantest.Trusted, Plan: create + `name="e" schema="s"`},
		"SharedKeepsAFixedOne":   {Want: e, Given: plantest.Trusted, Facts: fixed, Plan: create + `name="e"`},
		"SharedPlacesItsCascade": {Want: Extension{Name: "e", CreateCascade: true}, Given: plantest.Trusted, Facts: fixed, Plan: create + `create_cascade=true name="e" schema="public"`},
		"AnUpdateMovesNothing": {Want: Extension{Name: "e", Version: "2"}, Got: &Extension{Name: "e", Schema: "s", Version: "1"}, Given: plantest.Trusted,
			Plan: "update version:\n" + `terraform update version="1"->"2"`},
	})
}
