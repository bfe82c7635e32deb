package publication

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Facts are what a plan needs beside the publication.
type Facts struct {
	// PlainName is set if the name needs no quotes.
	PlainName bool
	// TableOwners own the tables of the spec. Only a table's owner may publish it.
	TableOwners []string
	// Schemas are those of TABLES IN SCHEMA, which came with PostgreSQL 15.
	Schemas []string
}

const schemasJoin = `JOIN pg_publication p ON pubname = a JOIN pg_publication_namespace ON pnpubid = p.oid`

var (
	// The tables are listed as they were added. Terraform lists the partitions of a partitioned table instead.
	table = object.NewTable[Publication, Facts](`JOIN pg_publication p ON pubname = a, LATERAL (SELECT
		array_remove(ARRAY[CASE WHEN pubinsert THEN 'insert' END, CASE WHEN pubupdate THEN 'update' END,
		                   CASE WHEN pubdelete THEN 'delete' END, CASE WHEN pubtruncate THEN 'truncate' END], NULL),
		ARRAY(SELECT nspname || '.' || relname FROM pg_publication_rel JOIN pg_class t ON t.oid = prrelid
		      JOIN pg_namespace n ON n.oid = relnamespace WHERE prpubid = p.oid ORDER BY prrelid)) lists (operations, tables)`, "p.oid")
	withSchemas = table.Watched + " UNION ALL " + drift.Query("pnnspid", schemasJoin)
)

func watch(server postgres.Info, p Publication) drift.Probe {
	probe := table.Probe(p.Name)
	if server.Major >= 15 {
		probe.Query = withSchemas
	}
	return probe
}

// Read looks the publication up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	spec, p, facts := want.Object, &got.Object, &got.Facts
	err := s.QueryRow(ctx, `SELECT quote_ident($1) = $1, ARRAY(SELECT DISTINCT tableowner::text FROM pg_tables WHERE schemaname || '.' || tablename = ANY ($2))`,
		spec.Name, spec.Tables).Scan(&facts.PlainName, &facts.TableOwners)
	if err == nil {
		err = table.Read(ctx, s, got, spec.Name)
	}
	if err != nil || !got.Exists {
		return err
	}
	if p.AllTables != spec.AllTables {
		got.Differs("all_tables") // A spec leaves it out for false.
	}
	if s.Major >= 15 {
		facts.Schemas, err = s.Strings(ctx, `SELECT nspname FROM (SELECT $1::text::name) w (a) `+schemasJoin+` JOIN pg_namespace n ON n.oid = pnnspid`, spec.Name)
		if err != nil {
			return err
		}
	}
	if len(facts.Schemas) > 0 {
		got.Differs("tables")
	}
	if p.AllTables {
		p.Tables = nil
	}
	p.Tables, err = withoutHeirs(ctx, s, names.Set(p.Tables), spec.Tables)
	return err
}

// withoutHeirs hides the tables that are published only because they inherit from a listed one.
func withoutHeirs(ctx context.Context, s *postgres.Session, published, listed []string) ([]string, error) {
	unlisted := names.Without(published, listed)
	if len(unlisted) == 0 {
		return published, nil
	}
	heirs, err := s.Strings(ctx, `
		WITH RECURSIVE named AS (SELECT c.oid, nspname || '.' || relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE NOT relispartition),
		family AS (SELECT oid FROM named WHERE name = ANY ($1) UNION SELECT inhrelid FROM pg_inherits JOIN family ON inhparent = oid)
		SELECT name FROM named JOIN family USING (oid) WHERE name = ANY ($2)`, listed, unlisted)
	return names.Without(published, heirs), err
}
