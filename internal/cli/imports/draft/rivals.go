package draft

import (
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
)

// RefuseRivals keeps the first of the resources that would report Conflict.
func RefuseRivals(drafts []*Draft) {
	kept := coverIndex{}
	for i, d := range drafts {
		if d.Refusal != nil {
			continue
		}
		c := &claim{position: i, key: d.Kind.KeyOf(d.Normal), covers: object.Of(d.Kind).Covers(d.Normal)}
		switch rival := kept.firstRival(c); {
		case rival == nil:
			kept.add(c)
		case d.Kind.Access:
			d.Refusal = fmt.Errorf("it overlaps %s, and one %s must hold all of that access; merge them before you switch to manage", drafts[rival.position].about(), d.Kind.Name)
		default:
			d.Refusal = fmt.Errorf("it has the same name as %s; if they are on different servers, import each server on its own", drafts[rival.position].about())
		}
	}
}

// A claim is what the object at a position would answer for.
type claim struct {
	position int
	key      string
	covers   []object.Cover
}

// A coverIndex finds claims by what their covers name. One role can have a
// Grant for each of thousands of tables, and they all share one key.
type coverIndex map[term][]*claim

// A term is one name in one of a cover's parts.
type term struct {
	key  string
	part int
	// name is empty for a part that has no names, and so covers all.
	name string
}

// anyPart is the part under which every cover of a key is listed.
const anyPart = -1

func (x coverIndex) add(c *claim) {
	list := func(t term) {
		if l := x[t]; len(l) == 0 || l[len(l)-1] != c {
			x[t] = append(l, c)
		}
	}
	for _, cover := range c.covers {
		key := c.key + cover.Key()
		list(term{key, anyPart, ""})
		for part, names := range cover.Parts {
			if len(names) == 0 {
				list(term{key, part, ""})
			}
			for _, name := range names {
				list(term{key, part, name})
			}
		}
	}
}

func (x coverIndex) firstRival(c *claim) (first *claim) {
	for _, cover := range c.covers {
		for _, other := range x.candidates(c.key+cover.Key(), cover.Parts) {
			if (first == nil || other.position < first.position) && object.Overlap(other.covers, []object.Cover{cover}) {
				first = other
			}
		}
	}
	return first
}

// candidates goes by the part that leaves the fewest, as a rival must match in every part.
func (x coverIndex) candidates(key string, parts [][]string) []*claim {
	all := x[term{key, anyPart, ""}]
	best, fewest := [][]*claim{all}, len(all)
	for part, names := range parts {
		if len(names) == 0 {
			continue
		}
		lists := [][]*claim{x[term{key, part, ""}]}
		count := len(lists[0])
		for _, name := range names {
			l := x[term{key, part, name}]
			lists, count = append(lists, l), count+len(l)
		}
		if count < fewest {
			best, fewest = lists, count
		}
	}
	return slices.Concat(best...)
}
