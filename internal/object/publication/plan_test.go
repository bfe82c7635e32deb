package publication

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
)

type cases = map[string]plantest.Case[Publication, Facts]

func of(owner string, tables ...string) Publication {
	return Publication{Name: "p", Owner: owner, Tables: append([]string{}, tables...), Schemas: []string{}, Publish: []string{"insert"}}
}

func TestPlan(t *testing.T) {
	const with = `(publish = 'insert', publish_via_partition_root = false)`
	everything, wider := of(""), of("o")
	everything.AllTables, wider.Publish = true, []string{"insert", "delete"}
	whole, filtered, deleting := of("o"), of("admin", "s.t"), of("o", "s.t", "s.u")
	whole.Schemas, filtered.Filters, deleting.Publish = []string{"s"}, []Filter{{Table: "s.t", Columns: []string{"c"}, Where: "c = 1"}}, wider.Publish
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
		"DropASchema":          {Want: of("o"), Got: &whole, Plan: "update schemas (loses):\n" + `ALTER PUBLICATION "p" DROP TABLES IN SCHEMA "s"`},
		"FewerOperations":      {Want: of("o"), Got: &wider, Plan: "update publish_param (loses):\n" + `ALTER PUBLICATION "p" SET ` + with},
		"SwapTables": {Want: of("o", "s.u"), Got: new(of("o", "s.t")), Plan: `update tables (loses):
			ALTER PUBLICATION "p" DROP TABLE ONLY "s"."t"
			ALTER PUBLICATION "p" ADD TABLE "s"."u"
			at least ALTER PUBLICATION "p" DROP TABLE ONLY "s"."t"`},
		"FromATableToItsSchema": {Want: whole, Got: new(of("o", "s.t")), Plan: `update schemas,tables (loses):
			ALTER PUBLICATION "p" DROP TABLE ONLY "s"."t"
			ALTER PUBLICATION "p" ADD TABLES IN SCHEMA "s"`},
		"NeverWithoutItsFilter": {Want: filtered, Facts: Facts{PlainName: true}, Plan: `create (publication.KeepWritable):
			CREATE PUBLICATION "p" FOR TABLE "s"."t" ("c") WHERE (c = 1) WITH ` + with},
		"AFilterReachesHeirs": {Want: filtered, Got: new(of("admin", "s.t")), Facts: Facts{Heirs: []Heir{{"s.t", "s.heir"}}}, Plan: `update table_filters (loses) (publication.KeepWritable):
			ALTER PUBLICATION "p" DROP TABLE ONLY "s"."t"
			ALTER PUBLICATION "p" DROP TABLE ONLY "s"."heir"
			ALTER PUBLICATION "p" ADD TABLE "s"."t" ("c") WHERE (c = 1)`},
		"AnUnfitTableIsLeftOut": {Want: deleting, Got: &wider, Facts: Facts{UnfitToAdd: []Unfit{{"s.u", "s.part"}}},
			Plan: "update tables:\n" + `ALTER PUBLICATION "p" ADD TABLE "s"."t"` + "\nunmet NoReplicaIdentity"},
		"TooOld": {Want: filtered, Server: plantest.Old, Plan: "refused InvalidInput: spec.forProvider.tableFilters: needs PostgreSQL 15, and the server is 14.1"},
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
