package databaseaccess

import (
	"cmp"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan makes the edits in SQL, as Terraform has no such resource.
func Plan(want Want, got Got) (object.Plan, error) {
	if err := want.Object.checkVersion(got.Server); err != nil {
		return object.Plan{}, err
	}
	plan := planEdits(want, got.Facts, object.Update)
	if plan.Unmet = got.Facts.lacks; len(plan.Steps) == 0 {
		return plan, plan.Unmet
	}
	return plan, nil
}

// PlanDelete takes back what the entries gave. It gives PUBLIC nothing back.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	plan := planEdits(want, got.Facts, object.Delete)
	if found := got.Facts.findings; len(plan.Steps) == 0 && found.entangled {
		return plan, fault.InUse.Errorf("%s; revoke what was passed on first", names.Few(found.passedOver.lines()))
	}
	return plan, nil
}

// A stage is a part of a plan. A role needs the database, the schema and the object, so the stages go
// from the inside out: no door opens on a privilege that is about to go. In each, giving comes first.
type stage int

const (
	// keepingOwners and shuttingDoors come first, so that access which ends does so at once, however many tables there are.
	keepingOwners stage = iota
	shuttingDoors
	// onDefaults comes before onObjects, so that a table made in between is right.
	onDefaults
	onObjects
	onSchemas
	onDatabase
)

// A lot is what the edits of one transaction have in common.
type lot struct {
	stage stage
	takes bool
	// held is the one table of a lot that someone else is working on.
	held uint32
	// waits is set if the edits need those that come before them to have worked.
	waits          bool
	depth          int
	grantor, actor string
	// lent is the schema that the grantor needs USAGE on, and gets it just for the transaction.
	lent string
}

func (l lot) compare(other lot) int {
	flag := func(set bool) int { return map[bool]int{true: 1}[set] }
	return cmp.Or(cmp.Compare(l.stage, other.stage), flag(l.takes)-flag(other.takes), cmp.Compare(l.held, other.held),
		flag(l.waits)-flag(other.waits), other.depth-l.depth, cmp.Compare(l.grantor, other.grantor), cmp.Compare(l.actor, other.actor), cmp.Compare(l.lent, other.lent))
}

// lotOf takes the gates that must not be shut early.
func (f Facts) lotOf(e edit, needed map[*target]bool) lot {
	l := lot{stage: onObjects, takes: e.why.takes(), waits: e.why > ending, depth: e.depth, grantor: e.grantor, actor: f.actor(e.target, e.grantor)}
	if e.grantor != e.owner && !f.enters(f.role(e.grantor), e.target) {
		l.lent = e.Schema
	}
	switch {
	case e.why == sparing && e.gate():
		l.stage = keepingOwners
	case e.Creator != "":
		l.stage = onDefaults
	case !e.gate():
		if e.lockable && f.held[e.OID] != privileges.Nobody {
			l.held = e.OID
		}
	case e.why == ending && !needed[e.target]:
		l.stage, l.waits = shuttingDoors, true
	case e.Type == syntax.OnSchema:
		l.stage, l.waits = onSchemas, l.waits || !l.takes
	default:
		l.stage, l.waits = onDatabase, l.waits || !l.takes
	}
	return l
}

func planEdits(want Want, f Facts, action object.Action) object.Plan {
	gates, rights, lots := map[*target]bool{}, map[string]bool{}, map[lot][]edit{}
	for _, e := range f.edits {
		if e.gate() && e.why == declaring {
			gates[e.target] = true
		} else if !e.gate() && f.actor(e.target, e.grantor) != "" {
			gates[f.schemas[e.Schema]] = true
		}
	}
	for _, e := range f.edits {
		l := f.lotOf(e, gates)
		lots[l] = append(lots[l], e)
		needed, _ := f.rights(e.target, e.grantor)
		for _, role := range needed {
			rights[role] = true
		}
	}
	plan := object.Plan{Rights: slices.Sorted(maps.Keys(rights)), Independent: true}
	for _, l := range slices.SortedFunc(maps.Keys(lots), lot.compare) {
		for _, batch := range batches(lots[l]) {
			plan.Steps = append(plan.Steps, f.step(want, l, batch, action))
		}
	}
	return plan
}

// batches splits edits so that each part is on few targets.
func batches(edits []edit) (all [][]edit) {
	start, targets := 0, 0
	for i, e := range edits {
		if i > 0 && e.target == edits[i-1].target {
			continue
		}
		if targets++; targets > privileges.BatchSize {
			all, start, targets = append(all, edits[start:i]), i, 1
		}
	}
	return append(all, edits[start:])
}
