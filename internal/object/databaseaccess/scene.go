package databaseaccess

import (
	"context"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A scene is all that the catalog says about the access within a boundary.
type scene struct {
	server  postgres.Info
	targets []*target
	// database and schemas are among the targets too.
	database *target
	schemas  map[string]*target
	creators map[creator]bool
	roles    map[string]*role
}

func newScene(server postgres.Info, targets []*target) scene {
	sc := scene{server: server, targets: targets, schemas: map[string]*target{}}
	for _, t := range targets {
		if t.gate() && t.Type == syntax.OnDatabase {
			sc.database = t
		} else if t.gate() {
			sc.schemas[t.Schema] = t
		}
	}
	return sc
}

func readScene(ctx context.Context, s *postgres.Session, want Want) (scene, error) {
	objects, err := readObjects(ctx, s, want.Object)
	if err != nil {
		return scene{}, err
	}
	sc := newScene(s.Info, objects)
	schemas := slices.Sorted(maps.Keys(sc.schemas))
	if sc.creators, err = readCreators(ctx, s, want.Object, schemas); err != nil {
		return sc, err
	}
	defaults, err := readDefaults(ctx, s, schemas, sc.creators)
	if err != nil {
		return sc, err
	}
	sc.targets = append(sc.targets, defaults...)

	named := map[string]bool{}
	for _, name := range want.Object.roles() {
		named[name] = true
	}
	for _, t := range sc.targets {
		named[t.owner], named[t.typesOwner] = true, true
		for _, e := range t.entries {
			if e.Grantor != t.owner {
				named[e.Grantor] = true
			}
		}
	}
	sc.roles, err = readRoles(ctx, s, want, named)
	return sc, err
}

// role takes pg_database_owner for its one member. One that has just been dropped can do nothing.
func (sc scene) role(name string) *role {
	if name == postgres.DatabaseOwner {
		name = sc.database.owner
	}
	if r := sc.roles[name]; r != nil {
		return r
	}
	return &role{Name: name}
}

// enters reports whether a role may name the target in a statement.
func (sc scene) enters(r *role, t *target) bool {
	if t.gate() || t.Creator != "" || r.Superuser || slices.Contains(r.Inherits, "pg_read_all_data") {
		return true
	}
	schema := sc.schemas[t.Schema]
	return (schema.heldBy(r.Inherits...)|schema.heldBy(syntax.Public))&usage != 0
}

// rights returns the roles that the admin must join to change what a grantor has given on the target, unless it cannot.
func (sc scene) rights(t *target, grantor string) (roles []string, ok bool) {
	r := sc.role(grantor)
	roles, ok = []string{r.Name}, r.Reachable
	if grantor != t.owner {
		ok = r.Assumable && !r.Superuser // A superuser's statements count as the owner's.
	}
	if t.typesOwner != "" {
		types := sc.role(t.typesOwner)
		roles, ok = append(roles, types.Name), ok && types.Reachable
	}
	if sc.enters(r, t) {
		return roles, ok
	}
	if landlord := sc.role(sc.schemas[t.Schema].owner); landlord.Reachable {
		return append(roles, landlord.Name), ok
	}
	return roles, ok && grantor == t.owner && sc.enters(sc.role(sc.server.Admin), t)
}

// actor is the role to run as, or "". As a member of a role with the grant option, the admin could be taken for that one.
func (sc scene) actor(t *target, grantor string) string {
	if grantor != t.owner {
		return grantor
	}
	contested := t.Creator == "" && slices.ContainsFunc(t.entries, func(e entry) bool { return e.Grantable != 0 && e.Grantee != t.owner })
	if r := sc.role(t.owner); contested && !sc.server.Superuser && r.Assumable && sc.enters(r, t) {
		return t.owner
	}
	return ""
}
