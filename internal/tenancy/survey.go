package tenancy

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// facts select the namespace and the openness of the thing named $1, if it exists.
var facts = map[Class]string{
	// A slot's marker is no role to use or change.
	Role:     `SELECT CASE WHEN NOT starts_with(rolname, '` + reserved + `') THEN ` + roleMark + ` END, false FROM pg_roles r WHERE rolname = $1`,
	Database: `SELECT ` + databaseMark + `, false FROM pg_database d WHERE datname = $1`,
	PhysicalSlot: `SELECT ` + roleMark + `, false FROM pg_replication_slots
		LEFT JOIN pg_roles r ON rolname = ` + slotMarker + ` AND slot_type = 'physical' WHERE slot_name = $1::text`,
	LogicalSlot: `SELECT ` + databaseMark + `, false FROM pg_replication_slots LEFT JOIN pg_database d ON d.oid = datoid WHERE slot_name = $1`,
	// An update may pass through any version.
	Extension: `SELECT NULL, bool_and(trusted) FROM pg_available_extension_versions WHERE name = $1 HAVING count(*) > 0`,
	// One that is not listed here may belong to a library that is not loaded yet.
	Setting: `SELECT NULL, context = 'user' FROM pg_settings WHERE lower(name) = $1`,
}

const required = `
	WITH RECURSIVE available AS (SELECT name, requires FROM pg_available_extension_versions),
	needed (name) AS (SELECT $1::name UNION SELECT unnest(requires) FROM available JOIN needed USING (name))
	SELECT name::text FROM needed WHERE name <> $1 ORDER BY 1`

// survey asks the server about all the touches in one round trip.
func survey(ctx context.Context, s *postgres.Session, touches Touches) ([]finding, error) {
	var found []finding
	for _, touch := range touches {
		if found = append(found, finding{Touch: touch}); !touch.Cascade {
			continue
		}
		names, err := s.Strings(ctx, required, touch.Name)
		if err != nil {
			return nil, err
		}
		for _, also := range (Touches{}).Names("createCascade", Extension, names...) {
			found = append(found, finding{Touch: also})
		}
	}
	batch := &pgx.Batch{}
	for i := range found {
		if query, ok := facts[found[i].Class]; ok {
			batch.Queue(query, found[i].Name).QueryRow(found[i].scan)
		}
	}
	if batch.Len() == 0 {
		return found, nil
	}
	return found, s.Batch(ctx, batch)
}

func (f *finding) scan(row pgx.Row) error {
	var namespace *string
	err := row.Scan(&namespace, &f.open)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if f.exists = true; namespace != nil {
		f.namespace = *namespace
	}
	return err
}

// ForeignRoles returns those of the roles that a confined tenant did not create.
func (t Tenant) ForeignRoles(ctx context.Context, s *postgres.Session, roles []string) ([]string, error) {
	if !t.Confined {
		return nil, nil
	}
	return s.Strings(ctx, `SELECT rolname FROM pg_roles r WHERE rolname = ANY ($1) AND (`+t.MayTouchRole()+`) IS NOT TRUE`, roles)
}
