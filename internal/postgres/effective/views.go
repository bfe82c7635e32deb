package effective

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// writeBits are as in the result of pg_relation_is_updatable.
var writeBits = map[string]int{"UPDATE": 4, "INSERT": 8, "DELETE": 16}

// A view is what a relation selects from.
type view struct {
	// invoker is set if the current user's privileges count on the sources, and not the owner's.
	invoker bool
	// sources starts with the one that writes go to.
	sources []source
	// strict is set if each read needs all the sources. The planner may drop a subquery or a WITH unchecked.
	strict bool
	// writable has the writeBits of what it takes, and diverted those that a trigger or a rule handles.
	writable, diverted int
}

// A source is a relation, and the columns that a view names.
type source struct {
	*Object
	columns []string
}

// An attempt is one actor's use of one privilege.
type attempt struct {
	*Catalog
	by        *actor
	privilege string
	// working remembers each view's answer, as views may share sources or even form a circle.
	working map[*Object]bool
}

// checked is whose privileges count on a view's sources. For security_invoker
// that is the current user, even below a view that runs as its owner.
func (t *attempt) checked(v *Object) *actor {
	if v.view.invoker {
		return t.by
	}
	return t.actor(v.owner)
}

// passes reports whether a view may use a source. It needs no USAGE on that one's schema, as no name is looked up.
func (t *attempt) passes(v *Object, s source) bool {
	whole, columns := t.held(t.checked(v), s.Object, t.privilege)
	switch {
	case whole || columns == nil:
		return whole
	case t.privilege == "SELECT":
		return len(names.Without(s.columns, columns)) == 0
	}
	// A row of defaults can be inserted with any one column.
	return t.privilege == "INSERT" || names.Intersect(s.columns, columns)
}

// works reports whether a statement on the object can succeed, given the privilege on it.
func (t *attempt) works(o *Object) bool {
	if o.kind != plainView && o.kind != copyingView {
		return true
	}
	if t.working == nil {
		t.working = map[*Object]bool{}
	}
	if _, known := t.working[o]; !known {
		t.working[o] = false
		t.working[o] = t.viewWorks(o)
	}
	return t.working[o]
}

func (t *attempt) viewWorks(v *Object) bool {
	fails := func(s source) bool { return !t.passes(v, s) || !t.works(s.Object) }
	switch bit := writeBits[t.privilege]; {
	case t.privilege == "SELECT" && v.kind == copyingView:
		return v.populated
	case t.privilege == "SELECT":
		return !v.view.strict || !slices.ContainsFunc(v.view.sources, fails)
	case bit == 0:
		return t.privilege != "TRUNCATE"
	case v.view.writable&bit == 0:
		return false
	default:
		return v.view.diverted&bit != 0 || len(v.view.sources) == 0 || !fails(v.view.sources[0])
	}
}

// A door is a relation on which a statement reaches the object that was asked about.
type door struct {
	*Object
	// below is the next one on the way, and nil for the object itself.
	below *door
	// limited is set if row security picks the rows.
	limited bool
}

// doors starts with the object itself, if it works. The actor may still lack the privilege on any of them.
func (t *attempt) doors(o *Object, direct bool) []*door {
	var all []*door
	if t.works(o) {
		all = append(all, &door{Object: o, limited: t.by.limitedOn(o, t.privilege)})
	}
	if direct || len(o.above) == 0 {
		return all
	}
	if t.privilege == "SELECT" {
		all = append(all, copies(o)...)
	}
	return climb(all, t.through)
}

// climb adds, once each, the relations above the doors that step leads to.
func climb(all []*door, step func(*door, *Object) *door) []*door {
	seen := map[*Object]*door{}
	for _, d := range all {
		seen[d.Object] = d
	}
	for i := 0; i < len(all); i++ {
		for _, o := range all[i].above {
			// A second way to a relation matters only if it gets around row security.
			if next := step(all[i], o); next != nil && (seen[o] == nil || seen[o].limited && !next.limited) {
				all, seen[o] = append(all, next), next
			}
		}
	}
	return all
}

// copies are the materialized views over an object. They keep their rows, whatever their owners may read now.
func copies(o *Object) []*door {
	all := climb([]*door{{Object: o}}, func(below *door, o *Object) *door { return &door{Object: o, below: below} })
	return slices.DeleteFunc(all[1:], func(d *door) bool { return d.kind != copyingView || !d.populated })
}

// through returns nil unless a statement on a parent or a view reaches the door below it.
func (t *attempt) through(below *door, o *Object) *door {
	switch o.kind {
	case copyingView:
		return nil
	case plainView:
		return t.throughView(below, o)
	}
	// Only the parent's privileges and policies count.
	if t.privilege == "INSERT" && o.kind == partitioned || slices.Contains([]string{"SELECT", "UPDATE", "DELETE", "TRUNCATE"}, t.privilege) {
		return &door{Object: o, below: below, limited: t.by.limitedOn(o, t.privilege)}
	}
	return nil
}

func (t *attempt) throughView(below *door, v *Object) *door {
	i := slices.IndexFunc(v.view.sources, func(s source) bool { return s.Object == below.Object })
	writes := i == 0 && v.view.writable&^v.view.diverted&writeBits[t.privilege] != 0
	if t.privilege != "SELECT" && !writes || !t.passes(v, v.view.sources[i]) || !t.works(v) {
		return nil
	}
	limited := below.limited
	if below.kind != plainView {
		limited = t.checked(v).limitedOn(below.Object, t.privilege)
	}
	return &door{Object: v, below: below, limited: limited}
}
