package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestLabelsOnQualifiedNames(t *testing.T) {
	objecttest.About(t, "SecurityLabel")
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{LabelProvider: true}}).WithTables()
	const labels = "SELECT objtype, objname, label FROM pg_seclabels ORDER BY 1"
	column := f.Apply("SecurityLabel", "c", `labelProvider: anon, database: app, objectType: COLUMN, objectName: s.a.x, label: "MASKED WITH VALUE 'x'"`)
	schema := f.Apply("SecurityLabel", "s", "labelProvider: anon, database: app, objectType: schema, objectName: s, label: TRUSTED")
	f.Catalog("app", labels, "column|s.a.x|MASKED WITH VALUE 'x';schema|s|TRUSTED")
	f.Settled(column, schema)
	column.Delete()
	schema.Delete()
	f.Catalog("app", labels, "")
	f.Resource("SecurityLabel", "p", "labelProvider: other, objectType: role, objectName: r, label: x").Failing(fault.DependencyNotFound, "not loaded")
}
