package grant

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// An edit either gives or takes away, on one target.
type edit struct {
	Target
	// grantor is the third role that must make the change, or "".
	grantor string
	from    acl.Holding
	change  acl.Change
}

// A lot is what the edits of one transaction have in common. A refusal is
// usually about an owner or a grantor, and so leaves those of others alone.
type lot struct {
	turn           int
	owner, grantor string
	// held is the one table of a lot that someone else is working on.
	held uint32
}

// lotOf puts off what must wait. There, taking away comes first, as a plan waits only so often.
func lotOf(e edit, around Surroundings) lot {
	l := lot{owner: e.Owner, grantor: e.grantor}
	if e.change.Loses() {
		l.turn = 1
	}
	if around.Held[e.OID] != privileges.Nobody {
		l.turn, l.held = 3-l.turn, e.OID
	}
	return l
}

// batches makes the edits in short transactions.
func (g Grant) batches(edits []edit, got Got, action object.Action) (steps []object.Step) {
	lots, around := map[lot][]edit{}, got.Facts.Surroundings
	for _, e := range edits {
		l := lotOf(e, around)
		lots[l] = append(lots[l], e)
	}
	for _, l := range slices.SortedFunc(maps.Keys(lots), func(a, b lot) int {
		return cmp.Or(cmp.Compare(a.turn, b.turn), cmp.Compare(a.held, b.held), cmp.Compare(a.owner, b.owner), cmp.Compare(a.grantor, b.grantor))
	}) {
		for batch := range slices.Chunk(lots[l], privileges.BatchSize) {
			step := describe(batch, action)
			step.As, step.SQL = l.grantor, append(g.statements(batch), g.regrants(batch, around)...)
			step.Lock = object.Lock{Tables: lockable(batch), BesideMaintenance: around.Held[l.held] == privileges.Maintenance}
			// Otherwise the role could outlast its time by holding a lock. REVOKE takes none before PostgreSQL 18, and then the weakest.
			if g.timed() && action == object.Delete && around.Held[l.held] == privileges.Migration {
				step.Lock = object.Lock{}
			}
			if l.grantor == "" && got.Server.IAM {
				step.Borrow = []string{l.owner}
			}
			steps = append(steps, step)
		}
	}
	return steps
}

// describe is a step that says what the edits do, but not yet how.
func describe(edits []edit, action object.Action) object.Step {
	step := object.Step{Action: action}
	for _, e := range edits {
		on := e.Key()
		if e.grantor != "" {
			on += " (granted by " + postgres.Ident(e.grantor) + ")"
		}
		for _, c := range privileges.Describe(on, e.from, e.change) {
			c.OID = e.OID
			step.Changes = append(step.Changes, c)
		}
		step.Loses = step.Loses || e.change.Loses()
	}
	return step
}

// statements name all neighbours that need the same change at once.
func (g Grant) statements(batch []edit) (sql []string) {
	for len(batch) > 0 {
		first, on := batch[0], batch[0].On
		for batch = batch[1:]; len(batch) > 0 && batch[0].Column == first.Column && reflect.DeepEqual(batch[0].change, first.change); batch = batch[1:] {
			on += ", " + batch[0].name()
		}
		sql = append(sql, first.change.Statements(g.Target("", first.Column, on))...)
	}
	return sql
}

var keyword = regexp.MustCompile(`^(FOREIGN DATA WRAPPER|FOREIGN SERVER|\w+) `)

// name is On without its keyword.
func (t Target) name() string { return t.On[len(keyword.FindString(t.On)):] }

// regrants give back what the batch would take from other Grants' columns.
func (g Grant) regrants(batch []edit, around Surroundings) (sql []string) {
	for _, e := range batch {
		for _, c := range around.Columns[e.OID] {
			if e.grantor == "" && (slices.Contains(e.change.Revoke, c.Privilege) || c.Grantable && slices.Contains(e.change.RevokeOption, c.Privilege)) {
				to := acl.Target{Column: " (" + postgres.Ident(c.Column) + ")", On: e.On, Roles: []string{g.Role}, WithGrantOption: c.Grantable}
				sql = append(sql, acl.Change{Grant: []string{c.Privilege}}.Statements(to)...)
			}
		}
	}
	return sql
}

func lockable(batch []edit) (tables []string) {
	for _, e := range batch {
		if e.Lockable {
			tables = append(tables, e.name())
		}
	}
	return slices.Compact(tables)
}
