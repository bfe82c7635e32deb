package databaseaccess

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// step is one transaction.
func (f Facts) step(want Want, l lot, batch []edit, action object.Action) object.Step {
	step := object.Step{Action: action, As: l.actor, Loses: l.takes, Waits: l.waits, SQL: statements(batch)}
	if !l.takes {
		step.Action = object.Update
	}
	step.Lock.BesideMaintenance = f.held[l.held] == privileges.Maintenance
	var roles, rights []string
	for _, e := range batch {
		step.Changes, step.Losses, roles = append(step.Changes, e.describe()), append(step.Losses, e.losses()...), append(roles, e.roles...)
		if e.lockable {
			step.Lock.Tables = append(step.Lock.Tables, e.sql)
		}
		if needed, _ := f.rights(e.target, e.grantor); f.server.IAM {
			rights = append(rights, needed...)
		}
	}
	step.Lock.Tables, step.Borrow = slices.Compact(step.Lock.Tables), names.Set(rights)
	if step.As != "" && (step.Borrow != nil || l.lent != "") {
		step.SQL = append(step.SQL, "SET LOCAL ROLE NONE") // Only the admin can take back what was lent.
	}
	if actor, on := postgres.Ident(step.As), "USAGE ON SCHEMA "+postgres.Ident(l.lent); l.lent != "" {
		step.As, step.SQL = "", slices.Concat([]string{"GRANT " + on + " TO " + actor, "SET LOCAL ROLE " + actor}, step.SQL, []string{"REVOKE " + on + " FROM " + actor})
	}
	grants := slices.ContainsFunc(step.SQL, func(sql string) bool { return strings.HasPrefix(sql, "GRANT") })
	if want.Tenant.Confined && grants && l.stage != onDatabase {
		step.Guard = privileges.Confine{Tenant: want.Tenant, Roles: names.Set(roles)}
	}
	return step
}

// statements name all the objects at once on which the same roles get the same change.
func statements(batch []edit) (sql []string) {
	type form struct {
		prefix, keyword, column, roles string
		privileges, options            acl.Set
	}
	var forms []form
	alike := map[form][]edit{}
	for _, e := range batch {
		f := form{e.prefix(), e.keyword(), e.column, strings.Join(e.roles, "\x00"), e.privileges, e.options}
		if alike[f] == nil {
			forms = append(forms, f)
		}
		alike[f] = append(alike[f], e)
	}
	for _, f := range forms {
		e := alike[f][0]
		to := acl.Target{Prefix: f.prefix, Column: columnList(e.column), On: f.keyword + "S", Roles: e.roles}
		if e.Creator == "" {
			var objects []string
			for _, e := range alike[f] {
				objects = append(objects, e.sql)
			}
			to.On = f.keyword + " " + strings.Join(slices.Compact(objects), ", ")
		}
		change := acl.Change{Grant: e.privileges.Names()}
		if e.why.takes() {
			change = acl.Change{Revoke: e.privileges.Names(), RevokeOption: e.options.Names()}
		}
		sql = append(sql, change.Statements(to)...)
	}
	for _, e := range batch {
		sql = append(sql, e.restoring()...)
	}
	return sql
}

func (t *target) prefix() string {
	if t.Creator == "" {
		return ""
	}
	prefix := "ALTER DEFAULT PRIVILEGES FOR ROLE " + postgres.Ident(t.Creator) + " "
	if t.Schema != "" {
		prefix += "IN SCHEMA " + postgres.Ident(t.Schema) + " "
	}
	return prefix
}

func columnList(column string) string {
	if column == "" {
		return ""
	}
	return " (" + postgres.Ident(column) + ")"
}

func (e edit) restoring() (sql []string) {
	for _, c := range e.restore {
		to := acl.Target{Column: columnList(c.Column), On: e.key(), Roles: []string{c.Grantee}}
		sql = append(sql, acl.Change{Grant: (c.Held &^ c.Grantable).Names()}.Statements(to)...)
		to.WithGrantOption = true
		sql = append(sql, acl.Change{Grant: c.Grantable.Names()}.Statements(to)...)
	}
	return sql
}

func (e edit) describe() object.Change {
	c := object.Change{Field: "privileges", Of: strings.Join(e.roles, ", "), On: e.key() + columnList(e.column), OID: e.OID}
	if e.grantor != e.owner {
		c.On += " (granted by " + postgres.Ident(e.grantor) + ")"
	}
	to := e.from | e.privileges
	if e.why.takes() {
		to = e.from &^ e.privileges
	}
	if c.From, c.To = kind.Encode(e.from.Names()), kind.Encode(to.Names()); to == e.from {
		c.Field, c.From, c.To = "with_grant_option", kind.Encode(true), kind.Encode(false)
	}
	return c
}

func (e edit) losses() (all []object.Loss) {
	if !e.why.takes() {
		return nil
	}
	what, on := e.what(), e.String()
	if e.grantor != e.owner {
		on += " (granted by " + e.grantor + ")"
	}
	for _, role := range e.roles {
		all = append(all, object.Loss{Role: role, What: what, On: on})
	}
	return all
}
