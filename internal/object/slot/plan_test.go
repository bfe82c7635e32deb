package slot

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

type cases = map[string]plantest.Case[Slot, Facts]

const create, destroy = "create:\n" + `terraform create name="s"`, "delete:\n" + `terraform destroy name="s"`

var (
	s          = Slot{Name: "s"}
	marker     = `"` + tenancy.SlotMarker("s") + `"`
	unmarking  = "DROP ROLE " + marker + "\n"
	withMarker = Facts{Marker: true}
)

func TestPlan(t *testing.T) {
	const patiently = "create:\nSET LOCAL lock_timeout = '1min'\nSELECT pg_create_logical_replication_slot('s', '')\nslow"
	plantest.Run(t, Plan, cases{
		"AfterItWasBlocked": {Want: s, Given: object.Given{WasBlocked: true}, Plan: patiently},
		"ConfinedAndBlocked": {Want: s, Given: object.Given{WasBlocked: true, Tenant: plantest.Confined.Tenant},
			Plan: strings.Replace(patiently, ":", " (slot.InOwnDatabase):", 1)},
		"OnAStandby": {Want: s, Server: postgres.Info{Major: 16, Standby: true}, Plan: patiently},
		"OnAnOldStandby": {Want: s, Server: postgres.Info{Major: 15, Version: "15.1", Standby: true},
			Plan: "refused Standby: a logical slot on a standby needs PostgreSQL 16, and the server is 15.1; point the config at the primary"},
		"Create":   {Want: s, Plan: create},
		"HalfMade": {Want: s, Got: &s, Facts: Facts{HalfMade: true}, Plan: "unmet ServerBusy"},
	})
}

func TestPlanPhysical(t *testing.T) {
	marking := "assist:\nCREATE ROLE " + marker + "\nCOMMENT ON ROLE " + marker + " IS 'postgresql.crossplane.io/namespace=team'\nundo " + unmarking
	plantest.Run(t, PlanPhysical, cases{
		"Create":             {Want: s, Plan: create},
		"TheMarkComesFirst":  {Want: s, Given: plantest.Trusted, Plan: marking + create},
		"AnOldMarkerGoes":    {Want: s, Given: plantest.Confined, Facts: withMarker, Plan: "assist:\n" + unmarking + marking + create},
		"AdoptedFromATenant": {Want: s, Got: &s, Differs: []string{"namespace_mark"}, Facts: withMarker, Plan: "update namespace_mark (loses):\n" + unmarking},
	})
}

func TestPlanDeletePhysical(t *testing.T) {
	plantest.Run(t, PlanDeletePhysical, cases{
		"Absent":          {Want: s},
		"Drop":            {Want: s, Got: &s, Plan: destroy},
		"TheMarkGoesLast": {Want: s, Got: &s, Facts: withMarker, Plan: destroy + "\nassist:\n" + unmarking},
		"OnlyAMarker":     {Want: s, Facts: withMarker, Plan: "assist:\n" + unmarking},
	})
}
