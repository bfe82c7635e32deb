package databaseaccess

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// A take is a change to one entry that takes something away.
type take struct {
	entry
	change
	// ends is set if its motive was ending, even if it has to wait for a sweep.
	ends    bool
	restore []entry
}

func newTake(e entry, why motive, privileges, options acl.Set) take {
	return take{entry: e, ends: why == ending, change: change{why: why, grantor: e.Grantor, column: e.Column, from: e.Held, privileges: privileges, options: options}}
}

// left is what remains of an entry after the takes.
func left(e entry, takes []take) entry {
	was := e
	for _, k := range takes {
		if k.entry == was {
			e.Held, e.Grantable = e.Held&^k.privileges, e.Grantable&^k.privileges&^k.options
		}
	}
	return e
}

// settle keeps the takes that can be made without a cascade, and completes them. The others become findings.
func (j *judge) settle(t *target, takes []take) []take {
	takes = slices.DeleteFunc(takes, func(k take) bool {
		if t.Creator != "" && t.Schema == "" && !j.spec.whole() {
			j.findings.beyond(t, k)
			return true
		}
		obstacle := j.obstacle(t, k.Grantor)
		if obstacle != "" {
			j.findings.stays(t, k, obstacle)
		}
		return obstacle != ""
	})
	for i, k := range takes {
		if needed := j.role(k.Grantee).viewing(t) & k.privileges; needed != 0 && k.why == sweeping && k.Grantor == t.owner {
			j.findings.passOver(k.Grantee+" keeps "+newTake(k.entry, k.why, needed, 0).what(), t, "a view of its own needs that")
			takes[i].privileges, takes[i].options = k.privileges&^needed, k.options|k.Grantable&needed
		}
	}
	for j.holdBack(t, takes) {
	}
	takes = slices.DeleteFunc(takes, func(k take) bool { return k.privileges|k.options == 0 })

	passedOn := slices.ContainsFunc(takes, func(k take) bool { return k.Grantor != t.owner && k.why != ending })
	for i := range takes {
		k := &takes[i]
		if k.why == sweeping {
			j.findings.report(t, *k, "")
		} else if passedOn && k.Grantable != 0 {
			k.why = sweeping // It must wait for what depends on it.
		}
		k.depth, k.restore = depth(t, k.Grantor, len(t.entries)), restored(t, *k, takes)
	}
	return takes
}

// holdBack takes out of one take the privileges that its role has passed on to an entry that stays. It reports whether there was one.
func (j *judge) holdBack(t *target, takes []take) bool {
	for _, e := range t.entries {
		if e.Grantor == t.owner {
			continue
		}
		for i := range takes {
			k := &takes[i]
			needed := left(e, takes).Held & (k.privileges | k.options)
			if k.Grantee == e.Grantor && (k.Column == "" || k.Column == e.Column) && needed != 0 {
				j.findings.stays(t, newTake(k.entry, k.why, k.privileges&needed, k.options&needed), "it has passed that on to "+e.Grantee)
				j.findings.entangled = j.findings.entangled || k.why == ending
				k.privileges, k.options = k.privileges&^needed, k.options&^needed
				return true
			}
		}
	}
	return false
}

// depth is the length of the longest chain of grant options from the owner to a grantor.
func depth(t *target, grantor string, most int) (longest int) {
	if grantor == t.owner || most == 0 {
		return 0
	}
	for _, e := range t.entries {
		if e.Grantee == grantor && e.Grantor != grantor && e.Grantable != 0 {
			longest = max(longest, depth(t, e.Grantor, min(most, deepest)-1))
		}
	}
	return longest + 1
}

// deepest bounds that search, as options on different privileges can form a cycle.
const deepest = 8

// restored are the entries on columns that are to stay, as far as a take on their table would remove them.
func restored(t *target, k take, takes []take) (all []entry) {
	for _, e := range t.entries {
		if k.Column == "" && e.Column != "" && e.Grantee == k.Grantee && e.Grantor == k.Grantor {
			e = left(e, takes)
			if e.Held, e.Grantable = e.Held&k.privileges, e.Grantable&(k.privileges|k.options); e.Held|e.Grantable != 0 {
				all = append(all, e)
			}
		}
	}
	return all
}

// what puts the privileges into words.
func (c change) what() string {
	what := c.privileges.String()
	if c.options != 0 && what != "" {
		what += " and "
	}
	if c.options != 0 {
		what += "the grant option for " + c.options.String()
	}
	if c.column != "" {
		what += " (" + c.column + ")"
	}
	return what
}
