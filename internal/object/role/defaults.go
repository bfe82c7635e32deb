package role

import (
	"context"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A DatabaseAccess sets default privileges for each role that can create in its schemas, for as long as that role exists.
// So those must not block its deletion. They are about objects that it will never create, and go with it.
// Those that a DefaultPrivileges resource claims do block it, as that resource would be left without its owner.

// A schemaDefault is what the role's later objects of one type, in one schema, give to others.
type schemaDefault struct {
	Schema, Type string
	Grantees     []string
}

// defaultsQuery gives those of role $1, or none if any of its default privileges is for a whole database.
const defaultsQuery = `
	WITH own AS (SELECT * FROM pg_default_acl WHERE pg_get_userbyid(defaclrole) = $1)
	SELECT nspname::text, CASE defaclobjtype WHEN 'r' THEN 'table' WHEN 'S' THEN 'sequence' WHEN 'f' THEN 'function' ELSE 'type' END,
	       ARRAY(SELECT DISTINCT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee)::text END FROM aclexplode(defaclacl) ORDER BY 1)
	FROM own JOIN pg_namespace n ON n.oid = defaclnamespace WHERE NOT EXISTS (SELECT FROM own WHERE defaclnamespace = 0) ORDER BY 1, 2`

// clearing is the step that leaves nothing of the role in a database. It has no SQL unless unclaimed default privileges are all that is there.
func (at site) clearing(ctx context.Context, s *postgres.Session, want Want) (object.Step, error) {
	if !at.OnlyDefaults || !at.Ours || !at.Open || !at.Connects {
		return object.Step{}, nil
	}
	role := want.Object.Name
	var defaults []schemaDefault
	// Those that cannot be read count as blockers.
	_ = s.In(ctx, at.Name, func(s *postgres.Session) (err error) {
		defaults, err = collect[schemaDefault](ctx, s, defaultsQuery, role)
		return err
	})
	step := object.Step{Action: object.Assist, In: at.Name, Borrow: []string{role}}
	for _, d := range defaults {
		for _, grantee := range d.Grantees {
			if claimed, err := want.Claimed(ctx, object.DefaultPrivileges.Whole(at.Name, d.Schema, grantee, role, d.Type)[0]); claimed || err != nil {
				return object.Step{}, err
			}
		}
		step.SQL = append(step.SQL, "ALTER DEFAULT PRIVILEGES FOR ROLE "+ident(role)+" IN SCHEMA "+ident(d.Schema)+
			" REVOKE ALL ON "+strings.ToUpper(d.Type)+"S FROM "+postgres.List(d.Grantees, ident))
	}
	return step, nil
}
