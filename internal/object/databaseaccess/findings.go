package databaseaccess

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Report is what the status says beside the spec. The text of undeclared takes the place of that field.
type Report struct {
	UndeclaredCount int      `json:"undeclared_count,omitempty" sql:"-"`
	Breaches        []string `json:"breaches,omitempty" sql:"-"`
	PassedOver      []string `json:"passed_over,omitempty" sql:"-"`
	ExpiredRoles    []string `json:"expired_roles,omitempty" sql:"-"`
}

// These bound the status, however much there is to say.
const (
	mostLines   = 50
	mostObjects = 8
)

// findings are what a judge has to say beside its edits.
type findings struct {
	// exposed are exceptions that cannot fail closed.
	undeclared, passedOver, exposed sentences
	// entangled is set if access that has ended stays, as its role has passed it on.
	entangled bool
}

// sentences gather the objects of which the same is said.
type sentences map[sentence]*subjects

type sentence struct{ start, remark string }

type subjects struct {
	first []string
	count int
}

func (all *sentences) add(s sentence, t *target) {
	if *all == nil {
		*all = sentences{}
	}
	if (*all)[s] == nil {
		(*all)[s] = &subjects{}
	}
	on := (*all)[s]
	if on.count++; on.count <= mostObjects {
		on.first = append(on.first, t.String())
	}
}

func (f *findings) report(t *target, k take, obstacle string) {
	var remarks []string
	if k.Grantor != t.owner {
		remarks = append(remarks, "granted by "+k.Grantor)
	}
	if obstacle != "" {
		remarks = append(remarks, "it stays, as "+obstacle)
	}
	f.undeclared.add(sentence{spoken(k.Grantee) + " has " + k.what(), strings.Join(remarks, "; ")}, t)
}

func (f *findings) passOver(what string, t *target, obstacle string) {
	f.passedOver.add(sentence{what, obstacle}, t)
}

// stays notes a take that cannot be made.
func (f *findings) stays(t *target, k take, obstacle string) {
	if k.why == sweeping {
		f.report(t, k, obstacle)
	} else {
		f.passOver(spoken(k.Grantee)+" keeps "+k.what(), t, obstacle)
	}
}

// beyond notes a default for all schemas, which a boundary of some may not take.
func (f *findings) beyond(t *target, k take) {
	if k.ends {
		f.exposed.add(sentence{k.Grantee + " gets " + k.what(), "that default for all schemas overrides its except; revoke it"}, t)
	} else {
		f.passOver(spoken(k.Grantee)+" keeps "+k.what(), t, "that default applies beyond the boundary")
	}
}

func spoken(grantee string) string {
	if grantee == "public" {
		return "PUBLIC"
	}
	return grantee
}

func (all sentences) count() (n int) {
	for _, on := range all {
		n += on.count
	}
	return n
}

// lines puts the rarest first. What was granted on one table by hand matters more than what a group has everywhere.
func (all sentences) lines() (lines []string) {
	for _, s := range slices.SortedFunc(maps.Keys(all), func(a, b sentence) int {
		return cmp.Or(cmp.Compare(all[a].count, all[b].count), cmp.Compare(a.start, b.start), cmp.Compare(a.remark, b.remark))
	}) {
		on := all[s]
		line := s.start + " on " + strings.Join(on.first, ", ")
		if more := on.count - len(on.first); more > 0 {
			line += fmt.Sprintf(" and %d more", more)
		}
		if s.remark != "" {
			line += " (" + s.remark + ")"
		}
		lines = append(lines, line)
	}
	return lines
}

// text is status.atProvider.undeclared.
func (all sentences) text() string {
	if len(all) == 0 {
		return ""
	}
	return strings.Join(append([]string{fmt.Sprintf("%d undeclared:", all.count())}, first(all.lines())...), "\n")
}

func first(lines []string) []string {
	if len(lines) <= mostLines {
		return lines
	}
	return append(lines[:mostLines:mostLines], fmt.Sprintf("and %d more lines", len(lines)-mostLines))
}
