package role

import (
	"context"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

func (r Role) checkHeir() error {
	switch {
	case r.ReassignOwnedTo == "":
		return nil
	case r.ReassignOwnedTo == r.Name:
		return kind.Invalid("reassign_owned_to", "must be another role than the one that is deleted")
	case !r.SkipReassignOwned:
		return kind.Invalid("reassign_owned_to", "cannot be set along with skipReassignOwned: false")
	}
	return nil
}

// handOver leaves nothing that depends on the role. After each step, every other role can do
// what it could before, and the heir what it can at the end. So it may be cut short anywhere.
func handOver(r Role, got Got) object.Plan {
	h, server := got.Facts.Handover, got.Server
	var moves []object.Step
	rights := []string{r.Name, r.ReassignOwnedTo}
	for _, e := range h.Entries {
		rights = append(rights, e.Owner, e.Grantor)
	}
	for _, at := range h.Sites {
		if rights = append(rights, at.Owner); at.Owns {
			moves = append(moves, reassign(r, at))
		}
		for _, schema := range at.Shut {
			rights = append(rights, schema.Owner)
		}
	}
	// The role loses nothing before its objects have moved, as its views and functions run with its rights until then.
	passes := passOn(r.Name, h.Entries, server)
	steps := slices.Concat(passes, moves)
	if got.Object.Superuser && len(passes) > 0 {
		// A superuser revokes as the object's owner, and so could not take back its own grants.
		steps = slices.Concat(moves, []object.Step{takeAttribute(r, "superuser")}, passes)
	}
	steps = slices.Concat(steps, regrant(r.Name, h.Given, server), revoke(r.Name, h.Entries))
	// This takes its default privileges, its place in policies, and what no grantor could name.
	for _, at := range h.Sites {
		steps = append(steps, object.Step{Action: object.Update, In: at.Name, SQL: []string{"DROP OWNED BY " + ident(r.Name)}, Guard: DropNothing{Role: r.Name}})
	}
	rights = names.Set(names.Without(rights, []string{""}))
	if server.IAM {
		for i, step := range steps {
			if steps[i].Borrow = rights; step.As != "" {
				steps[i].SQL = append(steps[i].SQL, "SET LOCAL ROLE "+ident(server.Admin)) // Only the admin can give back what it has borrowed.
			}
		}
	}
	return object.Steps(steps...).WithRights(rights...)
}

// reassign opens schemas to the heir within its transaction, where nobody sees it.
func reassign(r Role, at site) object.Step {
	heir := ident(r.ReassignOwnedTo)
	sql := []string{"REASSIGN OWNED BY " + ident(r.Name) + " TO " + heir}
	for _, schema := range at.Shut {
		if sql = slices.Insert(sql, 0, "GRANT CREATE ON SCHEMA "+schema.Quoted+" TO "+heir); schema.Owner != r.Name {
			sql = append(sql, "REVOKE CREATE ON SCHEMA "+schema.Quoted+" FROM "+heir)
		}
	}
	loss := object.Loss{Role: r.Name, What: "ownership of its objects", On: at.place()}
	return object.Step{Action: object.Update, In: at.Name, SQL: sql, Losses: []object.Loss{loss}}
}

func (at site) place() string {
	if at.Name == "" {
		return "the server"
	}
	return "database " + at.Quoted
}

// passOn has each object's owner give what the role has given, which would otherwise go with it.
func passOn(role string, entries []entry, server postgres.Info) []object.Step {
	var gives, takes batches
	for _, e := range entries {
		if e.Grantor != role {
			continue
		}
		// Otherwise it goes with the role's grant option.
		if e.Nameable {
			takes.add(e.Database, role, "REVOKE "+e.what()+" FROM "+e.grantee())
		}
		if e.Grantee == role {
			continue
		}
		statement := "GRANT " + e.what() + " TO " + e.grantee()
		if e.Grantable {
			statement += " WITH GRANT OPTION"
		}
		// A superuser grants as the owner. Another admin might do so as the very role that is leaving.
		if server.Superuser {
			gives.add(e.Database, "", statement)
		} else {
			gives.add(e.Database, e.Owner, statement)
		}
	}
	return append(gives, takes...)
}

// regrant does the same for memberships, which the admin then has granted.
func regrant(role string, all []given, server postgres.Info) (steps []object.Step) {
	for _, g := range all {
		theirs := g.Rows.Where(func(r membership.Row) bool { return r.Grantor == role })
		held := append(g.Rows.Own(server, g.Rows.Grantor(server, g.Member)), theirs...).Together()
		grant := g.Rows.Grant(server, g.Role, g.Member, membership.Option("ADMIN", held.Admin), membership.Option("INHERIT", held.Inherit), membership.Option("SET", held.Set))
		steps = append(steps, object.SQL(object.Update, append([]string{grant}, theirs.Revoke(server, g.Member, g.Role)...)...))
	}
	return steps
}

// revoke takes the role's privileges as their grantors. DROP OWNED would act as just one, which the server picks.
func revoke(role string, entries []entry) []object.Step {
	var takes batches
	for _, e := range entries {
		if e.Grantee != role || e.Grantor == role || !e.Nameable && e.Grantor == e.Owner {
			continue
		}
		step := takes.add(e.Database, e.Grantor, "REVOKE "+e.what()+" FROM "+ident(role)+" CASCADE")
		change := object.Change{Field: "privileges", On: e.On, From: kind.Encode(e.Privileges), To: kind.Encode([]string{})}
		step.Changes = append(step.Changes, change)
		step.Losses = append(step.Losses, object.Loss{Role: role, What: e.privileges(), On: change.Target()})
	}
	return takes
}

func (e entry) privileges() string {
	if e.Column == "" {
		return strings.Join(e.Privileges, ", ")
	}
	return postgres.List(e.Privileges, func(p string) string { return p + " (" + e.Column + ")" })
}

func (e entry) what() string { return e.privileges() + " ON " + e.On }

func (e entry) grantee() string {
	if e.Grantee == "" {
		return "PUBLIC"
	}
	return ident(e.Grantee)
}

// batches have one step for each database and acting role.
type batches []object.Step

func (b *batches) add(database, as, statement string) *object.Step {
	i := slices.IndexFunc(*b, func(s object.Step) bool { return s.In == database && s.As == as })
	if i < 0 {
		i, *b = len(*b), append(*b, object.Step{Action: object.Update, In: database, As: as})
	}
	step := &(*b)[i]
	step.SQL = append(step.SQL, statement)
	return step
}

// DropNothing guards DROP OWNED, which drops whatever the role has made since REASSIGN OWNED. No lock
// can prevent that. But the server locks each object that it drops, so the transaction's own locks show it.
type DropNothing struct{ Role string }

// Run implements object.Guard.
func (d DropNothing) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	return s.Transaction(ctx, func(s *postgres.Session) error {
		if err := s.Run(ctx, statements...); err != nil {
			return err
		}
		dropped, err := s.Exists(ctx, `SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock'
			AND (locktype = 'relation' OR locktype = 'object' AND classid NOT IN ('pg_default_acl'::regclass, 'pg_auth_members'::regclass))`)
		if dropped {
			return fault.InUse.Errorf("role %s has got new objects during the handover; retrying", ident(d.Role))
		}
		return err
	})
}
