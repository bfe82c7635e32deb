/* A label provider that accepts any label, as PostgreSQL's packages ship none. */
#include "postgres.h"

#include "commands/seclabel.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

static void
accept_any(const ObjectAddress *object, const char *label)
{
}

void
_PG_init(void)
{
	register_label_provider("anon", accept_any);
	register_label_provider("pgaadauth", accept_any);
}
