package rowsecurity

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// ReadEach reads, in one query, the tables whose schema, name and database another query selects.
func ReadEach(ctx context.Context, s *postgres.Session, query string, fn func(r RowSecurity, owner string)) error {
	return table.ReadEach(ctx, s, query, func(n [3]string, got Got) {
		r := got.Object
		r.Schema, r.Table, r.Database = n[0], n[1], n[2]
		slices.SortFunc(r.Policies, byName)
		for i := range r.Policies {
			r.Policies[i].Roles = names.Set(r.Policies[i].Roles)
		}
		fn(r, got.Facts.Owner)
	})
}
