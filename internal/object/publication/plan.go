package publication

import (
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan updates the publication by SQL. Terraform pastes the owner unquoted, and
// takes an empty list of tables for no change. So an update also sets a new one's owner.
func Plan(want Want, got Got) (object.Plan, error) {
	var first object.Step
	if !got.Exists {
		made := want.Object
		made.Owner = ""
		first = create(made, got.Facts)
		made.Owner = got.Server.Admin
		got.Object, got.Changes = made, object.Diff(want.Object, made)
	}
	return object.Steps(first, update(want.Object, got)).WithRights(got.Facts.TableOwners...), nil
}

// create uses SQL for a name that needs quotes. Terraform pastes it as it is, so
// it would fail on my-pub and turn Upper into upper.
func create(p Publication, facts Facts) object.Step {
	if facts.PlainName {
		return object.TerraformCreate(p)
	}
	scope := ""
	if p.AllTables {
		scope = " FOR ALL TABLES"
	} else if len(p.Tables) > 0 {
		scope = " FOR TABLE " + postgres.List(p.Tables, tableName)
	}
	return object.SQL(object.Create, "CREATE PUBLICATION "+ident(p.Name)+scope+" WITH "+p.parameters())
}

func update(want Publication, got Got) object.Step {
	alter, have := "ALTER PUBLICATION "+ident(want.Name), got.Object
	var sql []string
	if len(got.Facts.Schemas) > 0 && got.Changes.Has("tables") {
		sql = append(sql, alter+" DROP TABLES IN SCHEMA "+postgres.List(got.Facts.Schemas, ident))
	}
	for _, t := range names.Without(have.Tables, want.Tables) {
		sql = append(sql, alter+" DROP TABLE ONLY "+tableName(t))
	}
	loses := len(sql)+len(names.Without(have.Publish, want.Publish)) > 0
	if missing := names.Without(want.Tables, have.Tables); len(missing) > 0 {
		sql = append(sql, alter+" ADD TABLE "+postgres.List(missing, tableName))
	}
	if got.Changes.Has("publish_param", "publish_via_partition_root_param") {
		sql = append(sql, alter+" SET "+want.parameters())
	}
	if got.Changes.Has("owner") {
		sql = append(sql, alter+" OWNER TO "+ident(want.Owner))
	}
	return object.SQL(object.Update, sql...).Making(got.Changes).Losing(loses)
}

// PlanDelete drops the publication, by SQL where it would be created so.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || got.Facts.PlainName {
		return object.DeleteByTerraform(want, got)
	}
	return object.Steps(object.SQL(object.Delete, "DROP PUBLICATION "+ident(want.Object.Name))), nil
}

func (p Publication) parameters() string {
	return "(publish = " + postgres.Literal(strings.Join(p.Publish, ", ")) + ", publish_via_partition_root = " + strconv.FormatBool(p.ViaRoot) + ")"
}

func tableName(qualified string) string { return postgres.Ident(strings.SplitN(qualified, ".", 2)...) }

func ident(name string) string { return postgres.Ident(name) }
