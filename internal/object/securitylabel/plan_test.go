package securitylabel

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
)

type cases = map[string]plantest.Case[SecurityLabel, Facts]

const (
	values = `label="it's" label_provider="p" object_name="a.b" object_type="role"`
	onView = "\n" + `SECURITY LABEL FOR "p" ON materialized view "a"."b" IS `
)

var (
	role = SecurityLabel{Provider: "p", ObjectType: "role", ObjectName: "a.b", Label: "it's"}
	view = SecurityLabel{Provider: "p", ObjectType: "materialized_view", ObjectName: "a.b", Label: "it's"}
)

func TestPlan(t *testing.T) {
	plantest.Run(t, Plan, cases{
		"Create":             {Want: role, Plan: "create:\nterraform create " + values},
		"Overwrite":          {Want: role, Got: &role, Differs: []string{"label"}, Plan: "update label:\nterraform create " + values},
		"Qualified":          {Want: view, Plan: "create:" + onView + "'it''s'"},
		"OverwriteQualified": {Want: view, Got: &view, Differs: []string{"label"}, Plan: "update label:" + onView + "'it''s'"},
	})
}

func TestPlanDelete(t *testing.T) {
	plantest.Run(t, PlanDelete, cases{
		"Absent":    {Want: view},
		"Remove":    {Want: role, Got: &role, Plan: "delete:\nterraform destroy " + values},
		"Qualified": {Want: view, Got: &view, Plan: "delete:" + onView + "NULL"},
	})
}
