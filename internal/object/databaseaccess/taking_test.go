package databaseaccess_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// plant gives rights by hand, in each way that there is.
func (f shop) plant() {
	f.as("owner", "GRANT USAGE ON SCHEMA app TO dave, intern", "GRANT SELECT ON app.orders TO dave WITH GRANT OPTION", "GRANT UPDATE (number) ON app.cards TO intern",
		"GRANT SELECT ON app.totals TO PUBLIC", "ALTER DEFAULT PRIVILEGES IN SCHEMA app GRANT INSERT ON TABLES TO intern", "GRANT SELECT ON outside.t TO intern",
		"GRANT SELECT ON app.daily TO reader WITH GRANT OPTION", "GRANT SELECT ON app.orders TO pg_monitor")
	f.as("dave", "GRANT SELECT ON app.orders TO intern WITH GRANT OPTION")
	f.as("intern", "GRANT SELECT ON app.orders TO reader")
}

func TestPlantedRightsAreReportedAndThenRevoked(t *testing.T) {
	everywhere(t, func(f shop) {
		f.plant()
		r := f.access(`schemas: [app], access: [{role: reader, profile: read}]`).Ready()
		f.says(r, "undeclared", "9 undeclared:",
			"PUBLIC has SELECT on app.totals",
			"dave has SELECT on app.orders",
			"dave has USAGE on schema app",
			"intern has INSERT on tables that owner creates later in app",
			"intern has SELECT on app.orders (granted by dave)",
			"intern has UPDATE (number) on app.cards",
			"intern has USAGE on schema app",
			"reader has SELECT on app.orders (granted by intern)",
			"reader has the grant option for SELECT on app.daily")
		r.Reports("undeclared_count", "9")
		f.says(r.Edit("undeclared: ignore").Ready(), "undeclared")
		f.holds("intern", "app=U cards.number=w orders=r* t=r")

		// The admin is then a member of a role with the grant option, and must not be taken for it.
		f.SQL("GRANT dave TO " + f.Admin.Username)
		f.says(r.Edit("undeclared: Revoke").Ready(), "undeclared")
		f.holds("intern", "t=r")
		f.holds("dave", "")
		f.holds("reader", "app=U cards=r daily=r orders=r orders_id_seq=r shop=c totals=r")
		f.holds("", "f=X p=X shop=Tc")
		f.holds("pg_monitor", "orders=r")
		f.Settled(r)
	})
}

func TestClosingLocksOutNoOwnerAndNeverReopens(t *testing.T) {
	everywhere(t, func(f shop) {
		f.AsAdmin("postgres", "CREATE ROLE staff ROLE dave")
		f.SQLIn("shop", "CREATE EXTENSION tcn SCHEMA app", "GRANT USAGE ON SCHEMA app TO PUBLIC", "GRANT USAGE ON SCHEMA tenant_1 TO staff",
			"ALTER TABLE app.orders OWNER TO intern", "ALTER TABLE tenant_1.cards_1 OWNER TO dave", "GRANT CREATE ON DATABASE shop TO writer")
		r := f.access(`public: Closed, undeclared: Revoke, access: [{role: ` + f.Admin.Username + `, profile: read, except: ["*"]}, {role: owner, profile: read, except: ["*"]}]`).Ready()
		f.holds("", "triggered_change_notification=X")
		f.holds("intern", "app=U shop=c")
		f.holds("dave", "app=U shop=c tenant_1=U") // The extension is in app.
		f.holds("writer", "")
		f.holds("staff", "")
		f.Settled(r)
		r.Delete()
		f.holds("", "triggered_change_notification=X")
		f.as("intern", "TABLE app.orders")
		f.as("migrator", "TABLE app.cards", "CREATE TABLE public.t ()")
		f.Catalog("shop", "SELECT has_database_privilege($1::name, 'shop', 'CONNECT'), has_database_privilege('reader', 'shop', 'CONNECT')", "t|f", f.Admin.Username)
	})
}

func TestAnAdminThatCannotJoinTheOwnerKeepsItsWayIn(t *testing.T) {
	f := shop{objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Imitates: stack.RDS}})}
	f.SQL("CREATE ROLE owner LOGIN IN ROLE rds_iam", "CREATE ROLE reader", "CREATE ROLE dave", "CREATE ROLE intern", "CREATE DATABASE shop OWNER owner")
	f.as("owner", contents)
	f.plant()
	r := f.access(`public: Closed, undeclared: Revoke, access: [{role: reader, profile: read, schemas: [tenant_1]}]`).Ready()
	f.holds("reader", "Odd.name=r cards_1=r shop=c tenant_1=U")
	f.holds("intern", "")
	f.holds("", "")
	f.Catalog("shop", "SELECT has_database_privilege($1::name, 'shop', 'CONNECT'), pg_has_role($1::name, 'rds_iam', 'MEMBER')", "t|f", f.Admin.Username)
	f.Settled(r)
}

func TestARemovalNeverCascades(t *testing.T) {
	f := open(t, objecttest.Setting{})
	r := f.access(`schemas: [app], access: [{role: dave, profile: read}]`).Ready()
	f.as("owner", "GRANT SELECT ON app.orders TO dave WITH GRANT OPTION")
	f.as("dave", "GRANT SELECT ON app.orders TO intern")
	r.DeleteFailing(fault.InUse, "dave keeps SELECT on app.orders", "passed that on to intern")
	f.holds("dave", "orders=r*")
	f.holds("intern", "orders=r")
}

// abilities lists what each login can really do to each table.
const abilities = `SELECT rolname || ' ' || p || ' ' || relname FROM pg_roles r, pg_class c, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) p
	WHERE rolname IN ('reader', 'writer', 'dave', 'intern') AND c.oid > 16383 AND relkind <> 'S' AND has_database_privilege(r.oid, 'shop', 'CONNECT')
	AND has_schema_privilege(r.oid, relnamespace, 'USAGE') AND has_table_privilege(r.oid, c.oid, p)`

func (f shop) abilities() []string { return strings.Split(f.Query("shop", abilities), ";") }

func TestAtNoStepIsMoreOpenOrLessThanBeforeAndAfter(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.plant()
	// The writer works through PUBLIC and a group. The others have rights that wait behind a closed door.
	f.SQLIn("shop", "CREATE ROLE staff ROLE writer", "GRANT USAGE ON SCHEMA app TO staff", "GRANT ALL ON app.orders, app.cards TO staff",
		"GRANT DELETE ON tenant_1.cards_1 TO PUBLIC", `GRANT UPDATE ON tenant_1."Odd.name" TO dave`, "GRANT SELECT ON app.cards TO reader")
	r := f.access(boundary + `public: Closed, undeclared: Revoke, access: [{role: writer, profile: write}, {role: reader, profile: read, except: [cards]},
		{role: dave, profile: read, schemas: [tenant_1]}, {role: staff, profile: read, except: [cards]}]`)
	before, after := f.wantNoStepToOvershoot(r)
	if !slices.Contains(before, "writer INSERT cards") || !slices.Contains(after, "writer INSERT cards") || slices.Equal(before, after) {
		t.Fatalf("%v became %v", before, after)
	}
}

// wantNoStepToOvershoot runs the plan one step at a time. What a login can do both before and after, or neither, must never change in between.
func (f shop) wantNoStepToOvershoot(r *objecttest.Resource) (before, after []string) {
	plan, err := r.Look().Plan()
	f.Must(err)
	states := [][]string{f.abilities()}
	f.Must(f.Use(func(s *postgres.Session) error {
		_, err := s.Join(f.Context(), plan.Rights...)
		for _, step := range plan.Steps {
			err = cmp.Or(err, object.Runner{Session: s, Database: "shop"}.Run(f.Context(), object.Steps(step)).Err)
			states = append(states, f.abilities())
		}
		return err
	}))
	f.Settled(r)
	before, after = states[0], states[len(states)-1]
	for i, state := range states {
		for _, ability := range slices.Concat(state, before) {
			now, was, will := slices.Contains(state, ability), slices.Contains(before, ability), slices.Contains(after, ability)
			if was == will && now != was {
				f.Fatalf("after %v, %q is %t", plan.Steps[i-1].SQL, ability, now)
			}
		}
	}
	return before, after
}

func TestNothingIsSweptWhileDeclaredAccessIsHeldUp(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.SQLIn("shop", "GRANT USAGE ON SCHEMA app TO PUBLIC", "GRANT SELECT ON app.totals TO PUBLIC", "GRANT SELECT ON app.daily TO reader")
	release := f.HoldIn("shop", "LOCK app.orders IN SHARE MODE")
	r := f.access(`schemas: [app], public: Closed, access: [{role: reader, profile: read, except: [daily]}]`).Failing(fault.Blocked)
	f.holds("", "app=U f=X p=X shop=Tc totals=r")
	f.holds("reader", "cards=r orders_id_seq=r totals=r")
	release()
	f.Settled(r.Ready())
	f.holds("", "")
}

func TestExpectFindsWhatComesByMembership(t *testing.T) {
	f := open(t, objecttest.Setting{})
	r := f.access(`access: [{role: writer, profile: write}, {role: reader, profile: read, except: [app.cards]}],
		expect: [{table: app.cards, only: [writer]}, {table: 'tenant_1."Odd.name"', privilege: insert}, {table: later}]`).Ready()
	f.says(r, "breaches", `writer can INSERT tenant_1."Odd.name": writer has INSERT`)
	f.says(r, "passed_over", "expect is not checked on later, as there is no such table")
	r.Edit(`expect: [{table: app.cards, only: [writer]}]`).Ready()
	version := r.Look().Sighting.Version
	f.SQL("GRANT pg_read_all_data TO intern", "GRANT writer TO dave")
	if r.Look().Sighting.Version == version {
		t.Error("the probe misses a membership")
	}
	f.Settled(r)
	f.says(r, "breaches", "intern can SELECT app.cards: pg_read_all_data has SELECT everywhere")
}

func TestAViewGoesOnWorkingForItsReaders(t *testing.T) {
	f := open(t, objecttest.Setting{Limited: true})
	f.AsAdmin("postgres", "CREATE ROLE staff ROLE intern")
	f.SQLIn("shop", "GRANT ALL ON app.orders TO dave WITH GRANT OPTION", "GRANT SELECT ON app.cards TO staff",
		"CREATE VIEW app.direct AS TABLE app.orders", "ALTER VIEW app.direct OWNER TO dave", "CREATE VIEW app.grouped AS TABLE app.cards", "ALTER VIEW app.grouped OWNER TO intern")
	r := f.access(`undeclared: Revoke, access: [{role: reader, profile: read}]`).Ready()
	f.as("reader", "TABLE app.direct", "TABLE app.grouped")
	f.holds("dave", "orders=r")
	f.holds("staff", "")
	f.says(r, "passed_over", "dave keeps SELECT on app.orders (a view of its own needs that)", "intern keeps SELECT on app.cards (a view of its own needs that)")
	f.Settled(r)
}

func TestAViewOutlastsNoExceptionOfItsOwnersGroup(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.SQLIn("shop", "CREATE ROLE staff ROLE dave", "CREATE VIEW outside.v AS TABLE app.cards", "ALTER VIEW outside.v OWNER TO dave")
	r := f.access(`schemas: [app], access: [{role: staff, profile: read}]`).Ready()
	r.Edit(`access: [{role: staff, profile: read, except: [cards]}]`).Ready()
	f.holds("dave", "")
}

func TestClosingLeavesExtensionsAndTheOwnersDefaultsWorking(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.SQLIn("shop", "CREATE EXTENSION citext", "CREATE FUNCTION app.next() RETURNS int RETURN 1", "SET ROLE owner",
		"CREATE TABLE app.users (email citext, n int DEFAULT app.next())")
	r := f.access(`public: Closed, undeclared: Revoke, access: [{role: reader, profile: read, schemas: [app]}]`).Ready()
	f.as("owner", "INSERT INTO app.users VALUES ('BOB@x')")
	f.as("reader", "SELECT 1 / count(*) FROM app.users WHERE email = 'bob@x'")
	f.Settled(r.Edit(`access: [{role: reader, profile: write, schemas: [app]}]`).Ready())
	const uses = "SELECT has_schema_privilege('reader', 'public', 'USAGE'), has_schema_privilege('dave', 'public', 'USAGE')"
	f.Catalog("shop", uses, "t|f")
	r.Delete()
	f.Catalog("shop", uses, "f|f")
}

func TestAGrantorThatHasLostTheSchemaStillRevokes(t *testing.T) {
	everywhere(t, func(f shop) {
		f.plant()
		f.as("owner", "REVOKE USAGE ON SCHEMA app FROM dave, intern")
		f.says(f.access(`schemas: [app], undeclared: Revoke`).Ready(), "undeclared")
		f.holds("reader", "")
		f.holds("dave", "")
	})
}
