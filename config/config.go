// Package config describes each kind's fields, docs, references and admission
// rules, once for both scopes. It holds no SQL: this file alone pairs each kind
// with the package that reads and changes its objects.
package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/database"
	"github.com/xpg-project/provider-postgresql/internal/object/databaseaccess"
	"github.com/xpg-project/provider-postgresql/internal/object/defaultprivileges"
	"github.com/xpg-project/provider-postgresql/internal/object/extension"
	"github.com/xpg-project/provider-postgresql/internal/object/foreignserver"
	"github.com/xpg-project/provider-postgresql/internal/object/function"
	"github.com/xpg-project/provider-postgresql/internal/object/grant"
	"github.com/xpg-project/provider-postgresql/internal/object/grantrole"
	"github.com/xpg-project/provider-postgresql/internal/object/publication"
	"github.com/xpg-project/provider-postgresql/internal/object/role"
	"github.com/xpg-project/provider-postgresql/internal/object/rowsecurity"
	"github.com/xpg-project/provider-postgresql/internal/object/schema"
	"github.com/xpg-project/provider-postgresql/internal/object/securitylabel"
	"github.com/xpg-project/provider-postgresql/internal/object/slot"
	"github.com/xpg-project/provider-postgresql/internal/object/subscription"
	"github.com/xpg-project/provider-postgresql/internal/object/usermapping"
)

// Kinds lists every managed kind.
var Kinds = []*kind.Kind{
	object.Bind(Database, database.Definition),
	object.Bind(Role, role.Definition),
	object.Bind(Schema, schema.Definition),
	object.Bind(Extension, extension.Definition),
	object.Bind(Grant, grant.Definition),
	object.Bind(GrantRole, grantrole.Definition),
	object.Bind(DefaultPrivileges, defaultprivileges.Definition),
	object.Bind(DatabaseAccess, databaseaccess.Definition),
	object.Bind(Function, function.Definition),
	object.Bind(Publication, publication.Definition),
	object.Bind(Subscription, subscription.Definition),
	object.Bind(ReplicationSlot, slot.Logical),
	object.Bind(PhysicalReplicationSlot, slot.Physical),
	object.Bind(ForeignServer, foreignserver.Definition),
	object.Bind(UserMapping, usermapping.Definition),
	object.Bind(SecurityLabel, securitylabel.Definition),
	object.Bind(RowSecurity, rowsecurity.Definition),
}
