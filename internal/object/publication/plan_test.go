package publication

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
)

type cases = map[string]plantest.Case[Publication, Facts]

func of(owner string, tables ...string) Publication {
	return Publication{Name: "p", Owner: owner, Tables: append([]string{}, tables...), Publish: []string{"insert"}}
}

func TestPlan(t *testing.T) {
	const with = `(publish = 'insert', publish_via_partition_root = false)`
	everything, wider := of(""), of("o")
	everything.AllTables, wider.Publish = true, []string{"insert", "delete"}
	plantest.Run(t, Plan, cases{
		"CreateThenHandOver": {Want: of("a-b", "s.t"), Facts: Facts{PlainName: true, TableOwners: []string{"o"}}, Plan: `needs o
			create:
			terraform create name="p" publish_param=["insert"] tables=["s.t"]
			update owner:
			ALTER PUBLICATION "p" OWNER TO "a-b"`},
		"AQuotedName":          {Want: of("admin", "s.t", "s.U"), Plan: "create:\n" + `CREATE PUBLICATION "p" FOR TABLE "s"."t", "s"."U" WITH ` + with},
		"AQuotedNameAllTables": {Want: everything, Plan: "create:\n" + `CREATE PUBLICATION "p" FOR ALL TABLES WITH ` + with},
		"AddATable":            {Want: of("o", "s.t", "s.u"), Got: new(of("o", "s.t")), Plan: "update tables:\n" + `ALTER PUBLICATION "p" ADD TABLE "s"."u"`},
		"DropTheLastTable":     {Want: of("o"), Got: new(of("o", "s.t")), Plan: "update tables (loses):\n" + `ALTER PUBLICATION "p" DROP TABLE ONLY "s"."t"`},
		"DropASchema": {Want: of("o"), Got: new(of("o")), Differs: []string{"tables"}, Facts: Facts{Schemas: []string{"s"}},
			Plan: "update tables (loses):\n" + `ALTER PUBLICATION "p" DROP TABLES IN SCHEMA "s"`},
		"FewerOperationsKeepASchema": {Want: of("o"), Got: &wider, Facts: Facts{Schemas: []string{"s"}},
			Plan: "update publish_param (loses):\n" + `ALTER PUBLICATION "p" SET ` + with},
	})
}

func TestPlanDelete(t *testing.T) {
	p := of("")
	plantest.Run(t, PlanDelete, cases{
		"Absent":      {Want: p},
		"Drop":        {Want: p, Got: &p, Facts: Facts{PlainName: true}, Plan: "delete:\n" + `terraform destroy name="p" publish_param=["insert"]`},
		"AQuotedName": {Want: p, Got: &p, Plan: "delete:\n" + `DROP PUBLICATION "p"`},
	})
}
