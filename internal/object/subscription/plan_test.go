package subscription

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

func TestPlan(t *testing.T) {
	s := Subscription{Name: "my-sub", Publications: []string{"p"}, Conninfo: "hidden"}
	plantest.Run(t, Plan, map[string]plantest.Case[Subscription, object.NoFacts]{
		"Create": {Want: s, Given: plantest.Secret, Plan: "create:\n" + `terraform create conninfo=<secret> name="my-sub" publications=["p"]` + "\nslow"},
		"ANewPublisherInPlace": {Want: s, Got: &s, Given: plantest.Secret, Differs: []string{"conninfo"},
			Plan: "update conninfo:\n" + `ALTER SUBSCRIPTION "my-sub" CONNECTION <secret>`},
	})
}
