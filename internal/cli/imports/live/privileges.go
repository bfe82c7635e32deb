package live

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func (e *export) serverPrivileges(ctx context.Context, s *postgres.Session, _ string) error {
	query := serverObjects
	if s.Major >= 15 {
		query += " UNION ALL " + parameters
	}
	all, err := readSecurables(ctx, s, query)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(o securable) bool {
		if o.Type == syntax.OnDatabase {
			return !e.chosen(o.Name)
		}
		return e.Databases != nil
	})
	e.addAccess(catalog{server: s.Info, objects: all}.access())
	return nil
}

func (e *export) privileges(ctx context.Context, s *postgres.Session, database string) (err error) {
	c := catalog{server: s.Info, database: database}
	if c.objects, err = readSecurables(ctx, s, databaseObjects); err != nil {
		return err
	}
	if c.defaults, err = readSecurables(ctx, s, defaultACLs); err != nil {
		return err
	}
	for i := range c.defaults {
		c.defaults[i].Default = true
	}
	if err := s.QueryRow(ctx, `SELECT pg_get_userbyid(datdba)::text FROM pg_database WHERE datname = current_database()`).Scan(&c.owner); err != nil {
		return err
	}
	e.addAccess(c.access())
	return nil
}

func (e *export) addAccess(a access) {
	for i, g := range a.grants {
		e.Progress("Writing Grant %d of %d", i+1, len(a.grants))
		d := g.Draft()
		e.keep(d, g.String(), d.Values)
	}
	for _, g := range a.defaults {
		d := g.ByDefault(g.owner)
		e.keep(d, "default "+g.String()+" of "+g.owner, d.Values)
	}
	for _, gap := range a.gaps {
		e.leaveOut(gap.about, gap.why)
	}
}
