package defaultprivileges

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

type cases = map[string]plantest.Case[DefaultPrivileges, Facts]

func of(role, schema, objectType string, listed ...string) DefaultPrivileges {
	return DefaultPrivileges{Owner: "o", Access: privileges.Access{Role: role, Database: "d", Schema: schema, ObjectType: objectType, Privileges: listed}}
}

const (
	values = `database="d" object_type="table" owner="o" privileges=["SELECT"] role="r"`
	alter  = `ALTER DEFAULT PRIVILEGES FOR ROLE "o" `
)

var (
	plain, own, closed = of("r", "", "table", "SELECT"), of("o", "", "table", "SELECT"), of("public", "", "function")
	inserts            = Facts{Holding: acl.Holding{Held: []string{"INSERT"}}}
)

func TestPlan(t *testing.T) {
	plantest.Run(t, Plan, cases{
		"Create":              {Want: plain, Plan: "create privileges:\nterraform create " + values},
		"Overwrite":           {Want: plain, Got: &plain, Facts: inserts, Plan: "update privileges (loses):\nterraform create " + values},
		"AnOwnerLosesNothing": {Want: own, Got: &own, Facts: inserts, Plan: "update privileges:\n" + alter + `GRANT SELECT ON TABLES TO "o"`},
		"Maintain":            {Want: of("r", "s", "table", "MAINTAIN"), Plan: "create privileges:\n" + alter + `IN SCHEMA "s" GRANT MAINTAIN ON TABLES TO "r"`},
		"TooOld": {Want: of("r", "", "table", "MAINTAIN"), Server: plantest.Old,
			Plan: "refused InvalidInput: spec.forProvider.privileges: MAINTAIN needs PostgreSQL 17, and the server is 14.1"},
	})
}

func TestPlanDelete(t *testing.T) {
	nothing := of("r", "", "table")
	plantest.Run(t, PlanDelete, cases{
		"Absent":              {Want: plain},
		"NothingHeld":         {Want: nothing, Got: &nothing},
		"AnOwnerLosesNothing": {Want: own, Got: &own, Facts: inserts},
		"Revoke":              {Want: plain, Got: &plain, Facts: inserts, Plan: "delete:\nterraform destroy " + values},
		"RestoreTheBuiltIn":   {Want: closed, Got: &closed, Plan: "update privileges:\n" + alter + `GRANT EXECUTE ON FUNCTIONS TO "public"`},
		"AlreadyRestored":     {Want: closed, Got: &closed, Facts: Facts{Holding: acl.Holding{Held: []string{"EXECUTE"}}}},
	})
}
