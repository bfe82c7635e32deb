package role

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A DatabaseAccess sets default privileges for each role that can create in its schemas, for as long as that role exists.
// So those must not block its deletion. They are about objects that it will never create, and go with it.

// defaultsQuery gives the statements that remove the default privileges of role $1, or none if any of them is for a whole database.
const defaultsQuery = `
	WITH own AS (SELECT * FROM pg_default_acl WHERE pg_get_userbyid(defaclrole) = $1)
	SELECT format('ALTER DEFAULT PRIVILEGES FOR ROLE %I IN SCHEMA %s REVOKE ALL ON %s FROM %s', $1, defaclnamespace::regnamespace,
	              CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'ROUTINES' ELSE 'TYPES' END,
	              (SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ') FROM aclexplode(defaclacl)))
	FROM own WHERE NOT EXISTS (SELECT FROM own WHERE defaclnamespace = 0) ORDER BY 1`

// clearing is the step that leaves nothing of the role in a database. It has no SQL unless default privileges are all that is there.
func (at site) clearing(ctx context.Context, s *postgres.Session, role string) (step object.Step, err error) {
	if !at.OnlyDefaults || !at.Ours || !at.Open || !at.Connects {
		return step, nil
	}
	err = s.In(ctx, at.Name, func(s *postgres.Session) (err error) {
		step.SQL, err = s.Strings(ctx, defaultsQuery, role)
		return err
	})
	step.Action, step.In, step.Borrow = object.Assist, at.Name, []string{role}
	return step, err
}
