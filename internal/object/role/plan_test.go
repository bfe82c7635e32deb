package role

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
)

type cases = map[string]plantest.Case[Role, Facts]

// a is the role r with its defaults, after an edit.
func a(edit func(*Role)) Role {
	r := defaults
	r.Name, r.ValidUntil = "r", "infinity"
	edit(&r)
	return r
}

var plain = a(func(*Role) {})

func TestPlan(t *testing.T) {
	const rest = `skip_reassign_owned=true valid_until="infinity"`
	member, login := a(func(r *Role) { r.Roles = []string{"g"} }), a(func(r *Role) { r.Login = true })
	inG := membership.Rows{{Role: "g", Grantor: "boss", Options: membership.Options{Set: true}}}
	plantest.Run(t, Plan, cases{
		"Create": {Want: member, Given: plantest.Secret, Plan: `create:
			terraform create connection_limit=-1 inherit=true name="r" password=<secret> roles=["g"] ` + rest},
		"SQLAddsWhatTerraformCannot": {Want: a(func(r *Role) { r.SearchPath, r.Settings = []string{"a, b"}, settings.Settings{"work_mem": "1MB"} }), Plan: `create:
			terraform create connection_limit=-1 inherit=true name="r" ` + rest + `
			update search_path,settings:
			ALTER ROLE "r" SET "search_path" TO 'a, b'
			ALTER ROLE "r" SET "work_mem" TO '1MB'`},
		"CreateAndMarkAtOnce": {Want: login, Given: object.Given{Tenant: plantest.Trusted.Tenant, Secret: plantest.Secret.Secret}, Plan: `create:
			CREATE ROLE "r" PASSWORD <secret>
			COMMENT ON ROLE "r" IS 'postgresql.crossplane.io/namespace=team'
			update login:
			ALTER ROLE "r" LOGIN`},
		"MembershipsAreGuardedWithIAM": {Want: member, Server: plantest.IAM, Plan: `create:
			terraform create connection_limit=-1 inherit=true name="r" ` + rest + `
			update roles (membership.KeepAdminsLogin):
			GRANT "g" TO "r"`},
		"OnlyWhatChanges": {Want: a(func(r *Role) { r.Login, r.ConnectionLimit = true, 3 }), Got: &login, Plan: `update connection_limit:
			ALTER ROLE "r" CONNECTION LIMIT 3`},
		"TurningOffLoses": {Want: plain, Got: &login, Plan: `update login (loses):
			ALTER ROLE "r" NOLOGIN`},
		"Password": {Want: plain, Got: &plain, Given: plantest.Secret, Differs: []string{"password"}, Plan: `update password (loses):
			ALTER ROLE "r" PASSWORD <secret>`},
		"ResetAField": {Want: plain, Got: new(a(func(r *Role) { r.StatementTimeout = 5 })), Plan: `update statement_timeout:
			ALTER ROLE "r" RESET "statement_timeout"`},
		"SwapMemberships": {Want: a(func(r *Role) { r.Roles = []string{"h"} }), Got: &member, Facts: Facts{Memberships: inG, Surplus: []string{"g"}}, Plan: `update roles (loses):
			GRANT "h" TO "r"
			REVOKE "g" FROM "r" GRANTED BY "boss"
			at least REVOKE "g" FROM "r" GRANTED BY "boss"`},
		"AMembershipComesBackAsItWas": {Want: member, Seen: Role{NotInherited: []string{"g"}}, Plan: `create:
			terraform create connection_limit=-1 inherit=true name="r" ` + rest + `
			update roles:
			GRANT "g" TO "r" WITH INHERIT false`},
		"ResetAZero": {Want: plain, Got: &plain, Differs: []string{"statement_timeout"}, Facts: Facts{Blank: []string{"statement_timeout"}}, Plan: `update statement_timeout:
			ALTER ROLE "r" RESET "statement_timeout"`},
		"InheritReachesMemberships": {Want: plain, Got: new(a(func(r *Role) { r.Inherit = false })), Facts: Facts{Memberships: inG}, Plan: `update inherit:
			ALTER ROLE "r" INHERIT
			GRANT "g" TO "r" WITH INHERIT true GRANTED BY "boss"`},
		"Before16": {Want: plain, Got: new(a(func(r *Role) { r.Inherit = false })), Differs: []string{"roles"},
			Facts: Facts{Memberships: inG, Surplus: []string{"g"}}, Server: plantest.Old, Plan: `update inherit,roles (loses):
			ALTER ROLE "r" INHERIT
			REVOKE "g" FROM "r"
			at least REVOKE "g" FROM "r"`},
		"RepairAMark": {Want: plain, Got: &plain, Differs: []string{"namespace_mark"}, Facts: Facts{MarkRepairs: []string{"REPAIR"}}, Plan: "update namespace_mark:\nREPAIR"},
	})
}

func TestPlanDelete(t *testing.T) {
	blocked, reassign := Facts{Estate: Estate{Blockers: []string{"owns database d"}, Owns: true}}, a(func(r *Role) { r.SkipReassignOwned = false })
	const destroy = "delete:\n" + `terraform destroy connection_limit=-1 inherit=true name="r" `
	plantest.Run(t, PlanDelete, cases{
		"Absent":   {Want: plain},
		"Drop":     {Want: plain, Got: &plain, Plan: destroy + `skip_reassign_owned=true valid_until="infinity"`},
		"Blocked":  {Want: plain, Got: &plain, Facts: blocked, Plan: `refused InUse: role "r" owns database d; delete or reassign these first, or set reassignOwnedTo`},
		"Reassign": {Want: reassign, Got: &reassign, Facts: blocked, Plan: destroy + `valid_until="infinity"`},
	})
}
