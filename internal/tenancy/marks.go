package tenancy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// An object's mark names its namespace. It lies on the server, where only an
// admin can write it, and so outlasts whatever happens to the resource.
const (
	markPrefix = "postgresql.crossplane.io/namespace="
	// reserved starts the names of the objects that marking needs.
	reserved = "crossplane:"

	// A role's mark is a line of its comment, which the role itself cannot change.
	roleComment = `shobj_description(r.oid, 'pg_authid')`
	markLine    = `'(?n)^` + markPrefix + `(\S+)\s*'`
	roleMark    = `substring(` + roleComment + `, ` + markLine + `)`

	// A database's owner can change its comment and its settings, but not the
	// admin's settings in it. Any role can set its own, so only an admin's count.
	databaseMarks = `(SELECT rolname, substring(entry, '^application_name=` + markPrefix + `(\S+)$') AS namespace
		FROM pg_db_role_setting JOIN pg_roles a ON a.oid = setrole, unnest(setconfig) entry
		WHERE setdatabase = d.oid AND (rolname = current_user OR rolsuper OR rolcreaterole AND pg_has_role(a.oid, datdba, 'MEMBER'))) marks`
	databaseMark = `(SELECT min(namespace) FROM ` + databaseMarks + ` HAVING count(DISTINCT namespace) = 1)`

	// A physical slot has nothing to write on, so a role stands for slot $1.
	slotMarker = `'` + reserved + `slot:' || left(encode(sha256(convert_to($1::text, 'UTF8')), 'hex'), 32)`
)

// Reserved reports whether a role or a database has a name that marking needs.
func Reserved(name string) bool { return strings.HasPrefix(name, reserved) }

// IsMark reports whether a setting's value is a database's mark.
func IsMark(value string) bool { return strings.HasPrefix(value, markPrefix) }

func reservedName(purpose, subject string) string {
	sum := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s%s:%x", reserved, purpose, sum[:16])
}

// Draft is the name that a database has until it is marked. CREATE DATABASE
// cannot share a transaction, but a rename can.
func (t Tenant) Draft(database string) string { return reservedName("new", t.Namespace+"/"+database) }

// SlotMarker is the role that holds a physical slot's mark.
func SlotMarker(slot string) string { return reservedName("slot", slot) }

// MarkRole is the statement that marks a new role.
func (t Tenant) MarkRole(name string) string {
	return "COMMENT ON ROLE " + postgres.Ident(name) + " IS " + postgres.Literal(markPrefix+t.Namespace)
}

// MayTouchRole is an SQL condition on the row r of pg_roles.
func (t Tenant) MayTouchRole() string {
	if !t.Confined {
		return "true"
	}
	return roleMark + " = " + postgres.Literal(t.Namespace)
}

// MayTouchDatabase is an SQL condition on the row d of pg_database.
func (t Tenant) MayTouchDatabase() string {
	if !t.Confined {
		return "true"
	}
	return databaseMark + " = " + postgres.Literal(t.Namespace)
}

// MarkDatabase is the statement that marks a database.
func (t Tenant) MarkDatabase(admin, name string) string {
	return "ALTER ROLE " + postgres.Ident(admin) + " IN DATABASE " + postgres.Ident(name) + " SET application_name = " + postgres.Literal(markPrefix+t.Namespace)
}

// Unmark gives the statements that take another namespace's mark off a role
// or a database. Without them, that namespace would keep its hold on what has
// been adopted from it.
func (t Tenant) Unmark(ctx context.Context, s *postgres.Session, class Class, name string) ([]string, error) {
	query := `SELECT format('COMMENT ON ROLE %I IS %L', rolname, regexp_replace(` + roleComment + `, ` + markLine + `, '', 'g'))
		FROM pg_roles r WHERE rolname = $1 AND ` + roleMark + ` <> $2`
	if class == Database {
		query = `SELECT format('ALTER ROLE %I IN DATABASE %I RESET application_name', rolname, datname)
			FROM pg_database d, LATERAL ` + databaseMarks + ` WHERE datname = $1 AND namespace <> $2`
	}
	return s.Strings(ctx, query, name, t.Namespace)
}

// Remark gives the statement that repeats an earlier admin's mark on a
// database, as that one goes when the earlier admin is dropped.
func (t Tenant) Remark(ctx context.Context, s *postgres.Session, database string) ([]string, error) {
	if !t.Shared {
		return nil, nil
	}
	return s.Strings(ctx, `SELECT $3::text FROM pg_database d WHERE datname = $1 AND `+databaseMark+` = $2
		AND NOT EXISTS (SELECT FROM `+databaseMarks+` WHERE rolname = current_user AND namespace = $2)`, database, t.Namespace, t.MarkDatabase(s.Admin, database))
}
