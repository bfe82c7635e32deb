package grantrole

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

type cases = map[string]plantest.Case[GrantRole, Facts]

var (
	plain = GrantRole{Role: "r", GrantRole: "g"}
	admin = GrantRole{Role: "r", GrantRole: "g", WithAdminOption: new(true)}
	root  = postgres.Info{Admin: "admin", Superuser: true, Bootstrap: "root", Major: 18}
)

// by has a row for each grantor. Its name is followed by the letters of the row's options.
func by(grants ...string) (f Facts) {
	for _, grant := range grants {
		name, has, _ := strings.Cut(grant, " ")
		o := membership.Options{Admin: strings.Contains(has, "A"), Inherit: strings.Contains(has, "I"), Set: strings.Contains(has, "S")}
		f.Rows = append(f.Rows, membership.Row{Role: "g", Grantor: name, Options: o})
	}
	return f
}

func TestPlan(t *testing.T) {
	noAdmin, noInherit, inherits := plain, plain, plain
	noAdmin.WithAdminOption, noInherit.Inherit, inherits.Inherit = new(false), new(false), new(true)
	option := []string{"with_admin_option"}
	plantest.Run(t, Plan, cases{
		"Create":            {Want: plain, Plan: "create:\n" + `terraform create grant_role="g" role="r"`},
		"CreateWithOptions": {Want: noInherit, Plan: "create:\n" + `GRANT "g" TO "r" WITH INHERIT false`},
		"GuardedWithIAM":    {Want: admin, Server: plantest.IAM, Plan: "create (membership.KeepAdminsLogin):\n" + `GRANT "g" TO "r" WITH ADMIN OPTION`},
		"BesideTheCreators": {Want: admin, Server: root, Facts: by("root A"), Plan: "create:\n" + `GRANT "g" TO "r" GRANTED BY "r"`},
		"GainTheOption": {Want: admin, Got: &noAdmin, Facts: by("boss S"),
			Plan: "update with_admin_option:\n" + `GRANT "g" TO "r" WITH ADMIN OPTION, INHERIT false, SET true`},
		"LoseOurOption": {Want: plain, Got: &admin, Differs: option, Facts: by("admin AIS", "boss AIS"),
			Plan: "update with_admin_option (loses):\n" + `REVOKE ADMIN OPTION FOR "g" FROM "r" GRANTED BY "admin"`},
		"LoseEveryOption": {Want: noAdmin, Got: &admin, Facts: by("admin IS", "boss AIS"),
			Plan: "update with_admin_option (loses):\n" + `REVOKE ADMIN OPTION FOR "g" FROM "r" GRANTED BY "boss"`},
		"StopInheriting": {Want: noInherit, Got: &inherits, Facts: by("admin S", "boss IS"),
			Plan: "update inherit (loses):\n" + `REVOKE INHERIT OPTION FOR "g" FROM "r" GRANTED BY "boss"`},
		"Before16": {Want: plain, Got: &admin, Differs: option, Facts: by("boss AIS"), Server: plantest.Old,
			Plan: "update with_admin_option (loses):\n" + `REVOKE ADMIN OPTION FOR "g" FROM "r"`},
		"TooOld": {Want: noInherit, Server: plantest.Old, Plan: "refused InvalidInput: spec.forProvider.inherit: needs PostgreSQL 16, and the server is 14.1"},
	})
}

func TestPlanDelete(t *testing.T) {
	const destroy = "delete:\n" + `terraform destroy grant_role="g" role="r"`
	listed := by("admin IS")
	listed.Listed = true
	plantest.Run(t, PlanDelete, cases{
		"Absent":           {Want: plain},
		"Ours":             {Want: plain, Got: &plain, Facts: by("admin IS"), Plan: destroy},
		"ASuperusers":      {Want: plain, Got: &plain, Facts: by("root IS"), Server: root, Plan: destroy},
		"Before16":         {Want: plain, Got: &plain, Facts: by("boss IS"), Server: plantest.Old, Plan: destroy},
		"ItsRoleListsIt":   {Want: plain, Got: &plain, Facts: listed},
		"TheCreatorsStays": {Want: plain, Got: &plain, Facts: by("root A", "r IS"), Server: root, Plan: "delete:\n" + `REVOKE "g" FROM "r" GRANTED BY "r"`},
		"EveryGrantor": {Want: plain, Got: &plain, Facts: by("admin IS", "boss IS"), Plan: `delete:
			REVOKE "g" FROM "r" GRANTED BY "admin"
			REVOKE "g" FROM "r" GRANTED BY "boss"`},
	})
}
