package databaseaccess

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// A motive is why an edit is made.
type motive int

const (
	// declaring gives what an entry declares.
	declaring motive = iota
	// sparing gives an owner what it has only through another role that is about to lose it.
	sparing
	// ending takes back what an entry no longer gives, or excepts.
	ending
	// closing takes from PUBLIC.
	closing
	// sweeping takes what nothing declares.
	sweeping
)

func (m motive) takes() bool { return m >= ending }

// An edit is one change to the entries of some roles on a target.
type edit struct {
	*target
	change
	roles []string
	// restore are entries on columns, which PostgreSQL revokes along with the table's.
	restore []entry
}

type change struct {
	why             motive
	grantor, column string
	// Privileges are given or taken, as why says. Of options, only the grant option is taken.
	from, privileges, options acl.Set
	// depth counts the grantors between the owner and this one. The last must revoke first.
	depth int
}

// A judge decides about each target of a scene. It does no I/O.
type judge struct {
	scene
	spec DatabaseAccess
	own  terms
	// listed are the spec's roles that it may give to.
	listed []string
	// earlier are this resource's earlier specs, whose removal takes their access back. Successors take over in a removal.
	earlier, successors []terms
	// others are declared by other resources, and claimed by those of them that give it too.
	others, claimed object.Gifts
	untouchable     func(role string) bool
	// closes and sweeps allow edits with those motives.
	closes, sweeps bool

	everyone, viewers []*role

	edits    []edit
	findings findings
}

func (j *judge) run() {
	for _, t := range j.targets {
		first := len(j.edits)
		j.give(t, first)
		takes := j.settle(t, j.surplus(t))
		j.spare(t, takes, first)
		for _, k := range takes {
			j.add(t, first, k.Grantee, k.change, k.restore)
		}
	}
}

// add joins the edits of one target that differ only in the role. They start at first.
func (j *judge) add(t *target, first int, role string, c change, restore []entry) {
	if i := slices.IndexFunc(j.edits[first:], func(e edit) bool { return e.change == c }); i >= 0 {
		e := &j.edits[first+i]
		e.roles, e.restore = append(e.roles, role), append(e.restore, restore...)
		return
	}
	j.edits = append(j.edits, edit{target: t, change: c, roles: []string{role}, restore: restore})
}

func (j *judge) give(t *target, first int) {
	if t.Creator != "" && !j.makesDefaults(t) {
		return
	}
	for _, role := range j.listed {
		from := t.held(role)
		lacking := j.own.on(role, t.Securable).given &^ from
		if lacking == 0 || role == t.owner {
			continue
		}
		if obstacle := j.obstacleToGiving(t); obstacle == "" {
			j.add(t, first, role, change{why: declaring, grantor: t.owner, from: from, privileges: lacking}, nil)
		} else if lacking &^= t.heldBy(role, syntax.Public); lacking != 0 {
			j.findings.passOver(role+" does not get "+lacking.String(), t, obstacle)
		}
	}
}

// makesDefaults is false where the scan must do. A superuser's routines may be an extension's, which it keeps from PUBLIC.
func (j *judge) makesDefaults(t *target) bool {
	r := j.role(t.Creator)
	return j.creators[creator{t.Schema, t.Creator}] && r.Reachable && !r.Foreign && (!r.Superuser || t.Type != syntax.OnFunction)
}

func (j *judge) obstacleToGiving(t *target) string {
	if t.definer && j.role(t.owner).Foreign {
		return "it runs as " + t.owner + ", which this namespace did not create"
	}
	return j.obstacle(t, t.owner)
}

func (j *judge) obstacle(t *target, grantor string) string {
	switch _, ok := j.rights(t, grantor); {
	case ok:
		return ""
	case t.typesOwner != "" && !j.role(t.typesOwner).Reachable:
		return "the admin may not use the schema of an argument's type, which " + t.typesOwner + " owns"
	case grantor == t.owner:
		return "the admin cannot act as the owner " + grantor
	default:
		return "the grantor " + grantor + " is out of the admin's reach"
	}
}

// surplus returns what is to be taken from each entry, and notes what is undeclared.
func (j *judge) surplus(t *target) (takes []take) {
	for _, e := range t.entries {
		spared := j.spared(t, e.Grantee)
		if spared == acl.Everything {
			continue
		}
		on := t.Securable
		on.Column = e.Column
		s, held := j.stance(t, e.Grantee), e.Held&^spared
		if t.plainly(e) {
			held &^= s.given
		}
		if held|e.Grantable == 0 {
			continue
		}
		ended := j.ended(t, e, s) & held
		if ended != 0 {
			claimed, _ := j.claimed.To(e.Grantee, on)
			if ended &^= claimed; !s.excepted {
				ended &^= implied(j.claimed, t, e)
			}
		}
		if ended != 0 {
			takes = append(takes, newTake(e, ending, ended, 0))
		}
		if k, found := j.undeclared(t, e, on, held&^ended, e.Grantable&^spared&^ended); found {
			takes = append(takes, k)
		}
	}
	return takes
}

// stance takes a default for all schemas to be declared if each schema's is, and excepted if any is.
func (j *judge) stance(t *target, role string) (s stance) {
	if t.Creator == "" || t.Schema != "" {
		return j.own.on(role, t.Securable)
	}
	if on := t.Securable; len(j.schemas) > 0 {
		s.given = acl.Everything
		for on.Schema = range j.schemas {
			in := j.own.on(role, on)
			s.given, s.excepted = s.given&in.given, s.excepted || in.excepted
		}
	}
	if s.excepted {
		s.ended = acl.Everything &^ s.given
	}
	return s
}

// ended is what must go whatever undeclared says. Apart from exceptions, that is only what an entry could have given.
func (j *judge) ended(t *target, e entry, s stance) acl.Set {
	if !s.excepted && !t.plainly(e) {
		return 0
	}
	// What was spared for the sake of extensions goes with the role's last entry.
	leaves := t.extensions && t.heldBy(syntax.Public)&usage == 0 && j.own.on(e.Grantee, j.database.Securable).ended != 0
	for _, successor := range j.successors {
		next := successor.on(e.Grantee, t.Securable)
		s.ended &^= next.given | next.ended
		leaves = leaves && len(successor[e.Grantee]) == 0
	}
	if leaves {
		return s.ended | usage
	}
	return s.ended
}

// undeclared judges what is left of an entry, and reports whether that is to be taken.
func (j *judge) undeclared(t *target, e entry, on object.Securable, held, options acl.Set) (_ take, found bool) {
	why := sweeping
	switch {
	case e.Grantee == syntax.Public && j.spec.Public == syntax.Closed:
		why = closing
		if t == j.database && !j.spec.whole() {
			held &= connect | temporary
		}
	case j.spec.Undeclared == syntax.Ignore, t == j.database && !j.spec.whole(), j.landlord(t, e.Grantee):
		return take{}, false
	case e.Grantee == syntax.Public:
		held &^= j.builtIn(t)
	}
	if held|options == 0 {
		return take{}, false
	}
	declared, grantable := j.others.To(e.Grantee, on)
	for _, spec := range j.earlier {
		if t.plainly(e) {
			declared |= spec.on(e.Grantee, on).given
		}
	}
	held &^= declared | implied(j.others, t, e)
	k := newTake(e, why, held, options&^grantable&^held)
	switch {
	case k.privileges|k.options == 0:
		return k, false
	case why == closing:
		return k, j.closes
	case !j.sweeps:
		j.findings.report(t, k, "")
	}
	return k, j.sweeps
}

// implied is what the entry may have from default privileges that another resource declares.
func implied(gifts object.Gifts, t *target, e entry) acl.Set {
	if t.Creator != "" || !t.plainly(e) || t.Type == syntax.OnDatabase {
		return 0
	}
	everywhere, _ := gifts.To(e.Grantee, t.asDefault(""))
	if t.gate() {
		return everywhere
	}
	here, _ := gifts.To(e.Grantee, t.asDefault(t.Schema))
	return everywhere | here
}

// builtIn is what PostgreSQL gives PUBLIC without being told.
func (j *judge) builtIn(t *target) acl.Set {
	switch {
	case t == j.database:
		return connect | temporary
	case t.gate() && t.Schema == syntax.Public && j.server.Major < 15:
		return usage | create
	case t.gate() && t.Schema == syntax.Public:
		return usage
	default:
		return execute
	}
}
