package role

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
)

func needs(want Want, got Got) postgres.Needs {
	r, server := want.Object, got.Server
	all := append(server.NeedsAttribute("CREATEROLE"), server.NeedsToAdminister(r.Name).If(got.Exists)...)
	all = append(all, got.Facts.Sessions.Needs(server)...)
	if want.Deleting {
		for _, at := range got.Facts.Sites {
			all = append(all, server.NeedsPrivilege("CREATE", "DATABASE", at.Name).If(at.OwnsSchema)...)
		}
		for _, g := range got.Facts.Given {
			all = append(all, server.NeedsToAdminister(g.Role)...)
		}
		return append(all, server.NeedsRightsOf(r.Name).If(!r.SkipReassignOwned)...)
	}
	var had Role
	if got.Exists {
		had = got.Object
	}
	// Before PostgreSQL 16, any change to a role with REPLICATION counts.
	replication := r.Replication != had.Replication || had.Replication && server.Major < 16
	surplus := got.Facts.Memberships.Usable().Where(func(row membership.Row) bool { return slices.Contains(got.Facts.Surplus, row.Role) })
	var inDatabases postgres.Needs
	for _, name := range databases(r, had) {
		inDatabases = append(inDatabases, r.settingsIn(name).Needs(server, had.settingsIn(name))...)
	}
	return slices.Concat(all,
		server.NeedsToGive("SUPERUSER").If(r.Superuser != had.Superuser),
		server.NeedsToGive("REPLICATION").If(replication),
		server.NeedsToGive("BYPASSRLS").If(r.BypassRLS != had.BypassRLS),
		server.NeedsToGive("CREATEDB").If(r.CreateDatabase != had.CreateDatabase),
		server.NeedsToAdminister(append(names.Without(r.Roles, had.Roles), got.Facts.Surplus...)...),
		surplus.NeedsToRevoke(server),
		r.Settings.Needs(server, had.Settings), inDatabases)
}

func explain(want Want, got Got, err error) error {
	switch plainOnly := service.NeedsPlainPassword.MatchString(err.Error()); {
	case plainOnly && want.Object.PasswordIsVerifier:
		return kind.Invalid(kind.PasswordIsVerifier, "the server takes no verifiers; give it the password itself, and set the config's spec.passwordEncoding to Plain")
	case plainOnly:
		return fault.InvalidProviderConfig.Errorf("the server takes no verifiers, only passwords in plain text; set the config's spec.passwordEncoding to Plain")
	case fault.ReasonOf(err) == fault.InUse: // A guard has said why.
	case len(got.Facts.Blockers) == 0 || fault.ReasonOf(postgres.Classify(err)) != fault.InUse:
	case want.Object.ReassignOwnedTo != "":
		return fault.InUse.Errorf("the handover has left something behind: role %s %s; if that lasts, remove it by hand. "+
			"A grantor that has become a superuser can revoke its grants only while it is NOSUPERUSER", ident(got.Object.Name), strings.Join(got.Facts.Blockers, ", "))
	default:
		return fmt.Errorf("cannot reassign everything: %w", inUse(got))
	}
	return err
}

func inUse(got Got) error {
	return fault.InUse.Errorf("role %s %s; delete or reassign these first, or set reassignOwnedTo", ident(got.Object.Name), strings.Join(got.Facts.Blockers, ", "))
}
