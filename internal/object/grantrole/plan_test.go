package grantrole

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

type cases = map[string]plantest.Case[GrantRole, Facts]

var plain, admin = GrantRole{Role: "r", GrantRole: "g"}, GrantRole{Role: "r", GrantRole: "g", WithAdminOption: true}

func TestPlan(t *testing.T) {
	const create = "\n" + `terraform create grant_role="g" role="r"`
	plantest.Run(t, Plan, cases{
		"Create":         {Want: plain, Plan: "create:" + create},
		"GainTheOption":  {Want: admin, Got: &plain, Plan: "update with_admin_option:" + create + " with_admin_option=true"},
		"LoseTheOption":  {Want: plain, Got: &admin, Plan: "update with_admin_option (loses):" + create},
		"GuardedWithIAM": {Want: admin, Server: plantest.IAM, Plan: "create (membership.KeepAdminOut):\n" + `GRANT "g" TO "r" WITH ADMIN OPTION`},
	})
}

func TestPlanDelete(t *testing.T) {
	by := func(grantors ...string) (f Facts) {
		for _, name := range grantors {
			f.Rows = append(f.Rows, membership.Row{Role: "g", Grantor: name})
		}
		return f
	}
	const destroy = "delete:\n" + `terraform destroy grant_role="g" role="r"`
	plantest.Run(t, PlanDelete, cases{
		"Absent":      {Want: plain},
		"Ours":        {Want: plain, Got: &plain, Facts: by("admin"), Plan: destroy},
		"ASuperusers": {Want: plain, Got: &plain, Facts: by("root"), Server: postgres.Info{Admin: "admin", Superuser: true, Bootstrap: "root", Major: 18}, Plan: destroy},
		"Before16":    {Want: plain, Got: &plain, Facts: by("boss"), Server: plantest.Old, Plan: destroy},
		"EveryGrantor": {Want: plain, Got: &plain, Facts: by("admin", "boss"), Plan: `delete:
			REVOKE "g" FROM "r" GRANTED BY "admin"
			REVOKE "g" FROM "r" GRANTED BY "boss"`},
	})
}
