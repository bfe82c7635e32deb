package usermapping

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/options"
)

type cases = map[string]plantest.Case[UserMapping, Facts]

var (
	bare  = UserMapping{User: "r", Server: "s", Options: options.Options{}}
	named = UserMapping{User: "r", Server: "s", Options: options.Options{"user": "it's"}}
)

func TestPlan(t *testing.T) {
	const alter = "\n" + `ALTER USER MAPPING FOR "r" SERVER "s" OPTIONS `
	stored := Facts{OptionNames: []string{"old", "password", "sslpassword"}}
	plantest.Run(t, Plan, cases{
		"Create": {Want: named, Given: plantest.Secret, Facts: Facts{ServerOwner: []string{"o"}}, Plan: `needs o
			create:
			terraform create options={"password":<secret>,"user":"it's"} server_name="s" user_name="r"`},
		"PasswordsStay": {Want: named, Got: &bare, Facts: stored, Plan: "update options:" + alter + `(DROP "old", ADD "user" 'it''s')`},
		"ANewPassword": {Want: bare, Got: &bare, Given: plantest.Secret, Differs: []string{"password"}, Facts: stored,
			Plan: "update password:" + alter + `(DROP "old", DROP "password", ADD "password" <secret>)`},
		"NothingToWrite": {Want: bare, Got: &bare, Differs: []string{"options"}, Facts: Facts{OptionNames: []string{"password"}}},
	})
}

func TestPlanDelete(t *testing.T) {
	plantest.Run(t, Definition.PlanDelete, cases{
		"Absent": {Want: bare},
		"Drop":   {Want: bare, Got: &bare, Facts: Facts{ServerOwner: []string{"o"}}, Plan: "needs o\ndelete:\n" + `terraform destroy server_name="s" user_name="r"`},
	})
}
