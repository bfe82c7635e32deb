package database

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
)

type cases = map[string]plantest.Case[Database, Facts]

var (
	plain    = Database{Name: "d", Owner: "o", AllowConnections: true}
	draft    = `"` + plantest.Confined.Tenant.Draft("d") + `"`
	dropping = "DROP DATABASE IF EXISTS " + draft + " WITH (FORCE)"
)

func TestPlan(t *testing.T) {
	tuned, moved, template := plain, Database{Name: "d", Owner: "p", Tablespace: "t"}, plain
	tuned.Settings, template.IsTemplate = settings.Settings{"work_mem": "1MB"}, true
	marked := `assist:
		terraform create name=` + draft + `
		undo ` + dropping + `
		create (as o):
		ALTER DATABASE ` + draft + ` RENAME TO "d"
		ALTER ROLE "admin" IN DATABASE "d" SET application_name = 'postgresql.crossplane.io/namespace=team'`
	const opened = `
		ALTER DATABASE "d" ALLOW_CONNECTIONS true
		ALTER DATABASE "d" OWNER TO "o"`
	plantest.Run(t, Plan, cases{
		"Create": {Want: tuned, Plan: `create:
			terraform create allow_connections=true name="d" owner="o"
			update settings (as o):
			ALTER DATABASE "d" SET "work_mem" TO '1MB'`},
		"CreateWithIAM": {Want: plain, Server: plantest.IAM, Plan: `create:
			terraform create allow_connections=true name="d"
			update owner (as admin,o):
			ALTER DATABASE "d" OWNER TO "o"`},
		"ConfinedIsClosedToOthers": {Want: plain, Given: plantest.Confined, Plan: marked + "\n" + `REVOKE ALL ON DATABASE "d" FROM PUBLIC` + opened},
		"AnOldDraftGoesFirst":      {Want: plain, Given: plantest.Trusted, Facts: Facts{Draft: true}, Plan: "assist:\n" + dropping + "\n" + marked + opened},
		"ADraftIsNoTemplate": {Want: template, Given: plantest.Trusted, Plan: marked + opened + `
			update is_template:
			terraform update is_template=false->true`},
		"AForeignTemplate": {Want: plain, Given: plantest.Confined, Facts: Facts{Denied: fault.Forbidden.Errorf("not yours")}, Plan: "refused Forbidden: not yours"},
		"Update": {Want: moved, Got: &plain, Plan: `update allow_connections,owner,tablespace_name (loses):
			terraform update allow_connections=true->false owner="o"->"p" tablespace_name=->"t"`},
		"UpdateWithIAM": {Want: moved, Got: &plain, Server: plantest.IAM, Plan: `update tablespace_name:
			ALTER DATABASE "d" SET TABLESPACE "t"
			update allow_connections,owner (loses) (as o,p):
			ALTER DATABASE "d" ALLOW_CONNECTIONS false
			ALTER DATABASE "d" OWNER TO "p"`},
		"SettingsAndMarkNeedNoTerraform": {Want: plain, Got: &tuned, Differs: []string{"namespace_mark", "settings"}, Facts: Facts{MarkRepairs: []string{"REPAIR"}},
			Plan: `update namespace_mark,settings (as o):
			REPAIR
			ALTER DATABASE "d" RESET "work_mem"`},
	})
}

func TestPlanDelete(t *testing.T) {
	const drop = "\ndelete:\n" + `DROP DATABASE "d" WITH (FORCE)`
	plantest.Run(t, PlanDelete, cases{
		"Absent":     {Want: plain},
		"OnlyADraft": {Want: plain, Given: plantest.Confined, Facts: Facts{Draft: true}, Plan: "assist:\n" + dropping},
		"Drop":       {Want: plain, Got: &plain, Plan: drop},
		"Template": {Want: plain, Got: &Database{Name: "d", IsTemplate: true}, Plan: `assist is_template:
			ALTER DATABASE "d" IS_TEMPLATE false
			undo ALTER DATABASE "d" IS_TEMPLATE true` + drop},
		"BarredOwner": {Want: plain, Got: &plain, Facts: Facts{OwnerBarred: true, Regrants: []string{"REGRANT"}}, Plan: `assist owner (as o):
			ALTER DATABASE "d" OWNER TO "admin"
			undo ALTER DATABASE "d" OWNER TO "o"
			undo REGRANT` + drop},
	})
}
