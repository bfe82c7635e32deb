/*
 * What managed services do to their admins, where SQL cannot imitate it. A
 * superuser sees a stock server. This is for tests, and is no security boundary.
 *
 * Inferred: how the services do it, the wording of most refusals, that RDS
 * withholds BYPASSRLS, and which of a service's roles can be granted.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "commands/defrem.h"
#include "commands/user.h"
#include "executor/executor.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/guc_tables.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

PG_MODULE_MAGIC;

#define FROM_16 (PG_VERSION_NUM >= 160000)
#define refuse(...) ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), __VA_ARGS__)

/* The parameters: the service, the role that its admins are in, and its own roles. */
static char *service, *admins, *reserved;

static bool
on(const char *name)
{
	return strcmp(service, name) == 0;
}

static bool
is_admin(void)
{
	Oid			group = get_role_oid(admins, true);

	return OidIsValid(group) && is_member_of_role(GetUserId(), group);
}

/* Whether the user needs no ADMIN OPTION. Before 16, CREATEROLE is enough anywhere. */
static bool
manages_all_roles(void)
{
	return FROM_16 && (on("rds") || on("azure")) && is_admin();
}

static bool
gives_replication(void)
{
	return (on("cloudsql") || on("azure")) && is_admin();
}

static bool
is_reserved(const char *role)
{
	return strstr(psprintf(",%s,", reserved), psprintf(",%s,", role)) != NULL;
}

/* A role that does not exist has no attributes. */
static FormData_pg_authid
attributes(const char *role)
{
	FormData_pg_authid found = {0};
	HeapTuple	row = SearchSysCache1(AUTHNAME, CStringGetDatum(role));

	if (HeapTupleIsValid(row))
	{
		found = *(Form_pg_authid) GETSTRUCT(row);
		ReleaseSysCache(row);
	}
	return found;
}

/* Puts the name in place of CURRENT_USER, which would otherwise come to mean the superuser. */
static const char *
spell_out(RoleSpec *role)
{
	if (role->roletype == ROLESPEC_PUBLIC)
		return "public";
	if (role->roletype != ROLESPEC_CSTRING)
	{
		role->rolename = get_rolespec_name(role);
		role->roletype = ROLESPEC_CSTRING;
	}
	return role->rolename;
}

static DefElem *
option(List *options, const char *name)
{
	ListCell   *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return lfirst(cell);
	return NULL;
}

static List *
roles_in(List *options, const char *name)
{
	DefElem    *found = option(options, name);

	return found ? (List *) found->arg : NIL;
}

static void
check_change(const char *role)
{
	if (is_reserved(role) || attributes(role).rolsuper)
		refuse(errmsg("\"%s\" is a reserved role, only superusers can modify it", role));
}

/* A service's groups are there to be granted. Its logins, and the server's files, are not. */
static void
check_granted(const char *role)
{
	FormData_pg_authid has = attributes(role);

	if (has.rolsuper || (is_reserved(role) && strcmp(role, admins) != 0 && (has.rolcanlogin || has.rolreplication)) ||
		has.oid == ROLE_PG_READ_SERVER_FILES || has.oid == ROLE_PG_WRITE_SERVER_FILES || has.oid == ROLE_PG_EXECUTE_SERVER_PROGRAM)
		refuse(errmsg("\"%s\" role memberships are reserved, only superusers can grant them", role));
}

static void
check_members(List *members)
{
	ListCell   *cell;

	foreach(cell, members)
	{
		const char *name = spell_out(lfirst(cell));

		/* Supabase's users grant their roles to authenticator. */
		if (!on("supabase"))
			check_change(name);
	}
}

/* As on a stock server, CREATE may turn an attribute off, and ALTER may not name it. */
static void
withhold(List *options, bool creating, const char *name, const char *attribute)
{
	DefElem    *found = option(options, name);

	if (found && !creating)
		refuse(errmsg("permission denied to alter role"),
			   errdetail("Only roles with the %s attribute may change the %s attribute.", attribute, attribute));
	if (found && defGetBoolean(found))
		refuse(errmsg("permission denied to create role"),
			   errdetail("Only roles with the %s attribute may create roles with the %s attribute.", attribute, attribute));
}

/* Makes the checks that running as the superuser would skip. */
static void
check_attributes(List *options, bool creating)
{
	withhold(options, creating, "superuser", "SUPERUSER");
	if (!gives_replication())
		withhold(options, creating, "isreplication", "REPLICATION");
	if (!(on("azure") && FROM_16))
		withhold(options, creating, "bypassrls", "BYPASSRLS");
}

static void
check_parameter(const char *name)
{
#if FROM_16
	struct config_generic *parameter = find_option(name, false, true, ERROR);

	if (parameter && parameter->context == PGC_USERSET && !(parameter->flags & GUC_CUSTOM_PLACEHOLDER))
		return;
	if (pg_parameter_aclcheck(name, GetUserId(), ACL_SET) != ACLCHECK_OK)
		refuse(errmsg("permission denied to set parameter \"%s\"", name));
#endif
}

/* Each vet function refuses a statement, or says whether the superuser is to run it. */

static bool
vet_create(CreateRoleStmt *s)
{
	ListCell   *cell;

	foreach(cell, roles_in(s->options, "addroleto"))
		check_granted(spell_out(lfirst(cell)));
	check_members(roles_in(s->options, "rolemembers"));
	check_members(roles_in(s->options, "adminmembers"));
	if (!manages_all_roles())
		return false;
	check_attributes(s->options, true);
	return true;
}

static bool
vet_alter(AlterRoleStmt *s)
{
	const char *name = spell_out(s->role);
	FormData_pg_authid has = attributes(name);
	bool		replication = has.rolreplication || option(s->options, "isreplication");
	bool		managed = !FROM_16 || has.oid == GetUserId() || is_admin_of_role(GetUserId(), has.oid);

	check_change(name);
	check_members(roles_in(s->options, "rolemembers"));
	if (!manages_all_roles() && !(replication && gives_replication()))
		return false;
	if (!manages_all_roles() && !managed && OidIsValid(has.oid))
		refuse(errmsg("permission denied to alter role"),
			   errdetail("Only roles with the CREATEROLE attribute and the ADMIN option on role \"%s\" may alter this role.", name));
	check_attributes(s->options, false);
	return true;
}

static bool
vet_set(AlterRoleSetStmt *s)
{
	if (!s->role)
		return false;
	check_change(spell_out(s->role));
	if (manages_all_roles() && s->setstmt->name)
		check_parameter(s->setstmt->name);
	return manages_all_roles();
}

static bool
vet_drop(DropRoleStmt *s)
{
	ListCell   *cell;

	foreach(cell, s->roles)
		if (lfirst_node(RoleSpec, cell)->roletype == ROLESPEC_CSTRING)
			check_change(lfirst_node(RoleSpec, cell)->rolename);
	return manages_all_roles();
}

static bool
vet_grant(GrantRoleStmt *s)
{
	ListCell   *cell;

	/* supautils reads a name that is not there. Unlike its SIGSEGV, this leaves no core file. */
	foreach(cell, s->grantee_roles)
		if (on("supabase") && lfirst_node(RoleSpec, cell)->roletype != ROLESPEC_CSTRING)
			raise(SIGKILL);
	foreach(cell, s->granted_roles)
		if (lfirst_node(AccessPriv, cell)->priv_name)
			check_granted(lfirst_node(AccessPriv, cell)->priv_name);
	check_members(s->grantee_roles);
	if (!manages_all_roles())
		return false;
	if (s->grantor && !has_privs_of_role(GetUserId(), get_role_oid(spell_out(s->grantor), false)))
		refuse(errmsg("permission denied to %s privileges %s role \"%s\"",
					  s->is_grant ? "grant" : "revoke", s->is_grant ? "as" : "granted by", s->grantor->rolename));
	return true;
}

static bool
vet_named(const char *role)
{
	check_change(role);
	return manages_all_roles();
}

static bool
vet_database_owner(const char *role)
{
	if (on("neon") && strcmp(role, admins) == 0)
		elog(ERROR, "can't create a database with owner %s", role);
	return false;
}

static bool
vet(Node *s)
{
	DefElem    *owner;

	switch (nodeTag(s))
	{
		case T_CreateRoleStmt:
			return vet_create((CreateRoleStmt *) s);
		case T_AlterRoleStmt:
			return vet_alter((AlterRoleStmt *) s);
		case T_AlterRoleSetStmt:
			return vet_set((AlterRoleSetStmt *) s);
		case T_DropRoleStmt:
			return vet_drop((DropRoleStmt *) s);
		case T_GrantRoleStmt:
			return vet_grant((GrantRoleStmt *) s);
		case T_RenameStmt:
			return ((RenameStmt *) s)->renameType == OBJECT_ROLE && vet_named(((RenameStmt *) s)->subname);
		case T_CommentStmt:
			return ((CommentStmt *) s)->objtype == OBJECT_ROLE && vet_named(strVal(((CommentStmt *) s)->object));
		case T_SecLabelStmt:
			return ((SecLabelStmt *) s)->objtype == OBJECT_ROLE && vet_named(strVal(((SecLabelStmt *) s)->object));
		case T_CreatedbStmt:
			owner = option(((CreatedbStmt *) s)->options, "owner");
			return owner && owner->arg && vet_database_owner(defGetString(owner));
		case T_AlterOwnerStmt:
			return ((AlterOwnerStmt *) s)->objectType == OBJECT_DATABASE && vet_database_owner(spell_out(((AlterOwnerStmt *) s)->newowner));
		default:
			return false;
	}
}

/*
 * Moves REPLICATION from a CREATE ROLE into an ALTER ROLE for the superuser to
 * run, so that the admin is still the role's creator.
 */
static PlannedStmt *
split_off_replication(PlannedStmt *plan)
{
	CreateRoleStmt *create = (CreateRoleStmt *) plan->utilityStmt;
	AlterRoleStmt *alter;
	DefElem    *replication;

	if (!IsA(create, CreateRoleStmt) || !gives_replication() || !(replication = option(create->options, "isreplication")))
		return NULL;
	create->options = list_delete_ptr(create->options, replication);
	alter = makeNode(AlterRoleStmt);
	alter->role = makeNode(RoleSpec);
	alter->role->roletype = ROLESPEC_CSTRING;
	alter->role->rolename = create->role;
	alter->options = list_make1(replication);
	plan = copyObjectImpl(plan);
	plan->utilityStmt = (Node *) alter;
	return plan;
}

static void
process_utility(PlannedStmt *plan, const char *text, bool read_only, ProcessUtilityContext context,
				ParamListInfo params, QueryEnvironment *env, DestReceiver *dest, QueryCompletion *done)
{
	Oid			user;
	int			security;

	/* ROLLBACK also comes this way, when the catalog cannot be read. */
	if (!IsTransactionState() || IsA(plan->utilityStmt, TransactionStmt) || IsA(plan->utilityStmt, VariableSetStmt) || superuser())
	{
		standard_ProcessUtility(plan, text, read_only, context, params, env, dest, done);
		return;
	}
	plan = copyObjectImpl(plan);
	if (!vet(plan->utilityStmt))
	{
		PlannedStmt *rest = split_off_replication(plan);

		standard_ProcessUtility(plan, text, false, context, params, env, dest, done);
		if (!rest)
			return;
		CommandCounterIncrement();
		plan = rest;
	}
	/* After an error, the end of the transaction restores the user. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security);
	standard_ProcessUtility(plan, text, false, context, params, env, dest, done);
	SetUserIdAndSecContext(user, security);
}

static void
refuse_verifiers(const char *role, const char *password, PasswordType type, Datum until, bool forever)
{
	if (type != PASSWORD_TYPE_PLAINTEXT && !superuser())
		elog(ERROR, "Neon only supports being given plaintext passwords");
}

/* RDS hides the verifiers even from members of pg_read_all_data. */
static bool
#if FROM_16
hide_verifiers(List *range_table, List *relations, bool report)
#define Checked RTEPermissionInfo
#else
hide_verifiers(List *relations, bool report)
#define Checked RangeTblEntry
#endif
{
	ListCell   *cell;

	foreach(cell, relations)
	{
		Checked    *r = lfirst(cell);
		char	   *name = r->requiredPerms && r->relid < FirstNormalObjectId ? get_rel_name(r->relid) : NULL;

		if (!name || (strcmp(name, "pg_authid") != 0 && strcmp(name, "pg_shadow") != 0) ||
			superuser_arg(OidIsValid(r->checkAsUser) ? r->checkAsUser : GetUserId()))
			continue;
		if (report)
			refuse(errmsg("permission denied for table %s", name));
		return false;
	}
	return true;
}

static void
define(const char *name, char **value)
{
	DefineCustomStringVariable(name, name, NULL, value, "", PGC_POSTMASTER, GUC_NO_SHOW_ALL, NULL, NULL, NULL);
}

void
_PG_init(void)
{
	define("imitate.service", &service);
	define("imitate.admins", &admins);
	define("imitate.reserved", &reserved);
	ProcessUtility_hook = process_utility;
	if (on("neon"))
		check_password_hook = refuse_verifiers;
	if (on("rds"))
		ExecutorCheckPerms_hook = hide_verifiers;
}
