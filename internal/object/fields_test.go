package object_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

// A sample is an object of one kind, and a second value for each of its fields.
// Booleans and integers need none.
type sample struct {
	base, other string
	// exempt says, by field, why a new value is no change to the object on the server.
	exempt map[string]string
	// oneWay is a field that PostgreSQL cannot change back.
	oneWay string
	// polled is set for a kind that has no drift probe.
	polled bool
}

const (
	onlyAtCreation = "it is an option of the creation, which the server does not keep"
	onlyInSecret   = "it shapes the connection Secret"
	picksObjects   = "it points the Grant at other objects"
	ofManyLists    = "it stands for entries in many access lists, which the kind's own tests change, read and watch"
	inTheFuture    = "it changes nothing until its time has come"
)

// scenery is what the samples name.
var scenery = []string{
	"CREATE ROLE a", "CREATE ROLE b", "CREATE SCHEMA s", "CREATE TABLE s.t (id int PRIMARY KEY)", "CREATE TABLE s.u (id int PRIMARY KEY)", "CREATE SCHEMA empty", "CREATE TABLESPACE space LOCATION ''",
	"CREATE FOREIGN DATA WRAPPER w", "CREATE FOREIGN DATA WRAPPER w2", "CREATE SERVER far FOREIGN DATA WRAPPER w",
}

// In the samples, $SERVER is a connection string.
var samples = map[string]sample{
	"Role": {
		base: "password: first secret, roles: [a], settings: {work_mem: 1MB}, databaseSettings: [{database: postgres, settings: {work_mem: 1MB}}]",
		other: "databaseSettings: [{database: template1, settings: {work_mem: 2MB}}], " +
			"password: second secret, roles: [b], settings: {work_mem: 2MB}, validUntil: 2040-01-01, searchPath: [s], assumeRole: a",
		exempt: map[string]string{"connection_database": onlyInSecret, "connection_templates": onlyInSecret, "password_is_verifier": "it says how to read the password"},
	},
	"Database": {
		base:   "owner: a, tablespaceName: pg_default, settings: {work_mem: 1MB}",
		other:  "owner: b, tablespaceName: space, settings: {work_mem: 2MB}, encoding: LATIN1, lcCollate: C.utf8, lcCtype: C.utf8, localeProvider: icu, icuLocale: de, builtinLocale: C",
		exempt: map[string]string{"template": onlyAtCreation},
	},
	"Schema": {base: "owner: a", other: "owner: b"},
	"Extension": {
		base: `name: citext, schema: public, version: "1.4"`, other: `schema: s, version: "1.5"`, oneWay: "version",
		exempt: map[string]string{"create_cascade": onlyAtCreation},
	},
	"Grant": {
		base: "role: a, database: postgres, schema: s, objectType: table, privileges: [SELECT]", other: "privileges: [INSERT]",
		exempt: map[string]string{"object_type": picksObjects, "objects": picksObjects, "columns": picksObjects, "except": picksObjects, "until": inTheFuture},
	},
	"GrantRole":         {base: "role: a, grantRole: b, inherit: true, set: true", exempt: map[string]string{"until": inTheFuture}},
	"DefaultPrivileges": {base: "role: a, owner: b, database: postgres, objectType: table, privileges: [SELECT]", other: "privileges: [INSERT]"},
	"DatabaseAccess": {
		base:   "database: postgres, schemas: [empty], access: [{role: b, profile: read}]",
		exempt: map[string]string{"schemas": ofManyLists, "access": ofManyLists, "profiles": ofManyLists, "public": ofManyLists, "undeclared": ofManyLists, "expect": "it only reports"},
	},
	"Function": {
		base:  `language: sql, returns: int, body: SELECT 1, arg: [{name: a, type: int, default: "1"}], settings: {work_mem: 1MB}`,
		other: `language: plpgsql, returns: text, body: SELECT 2, arg: [{name: a, type: int, default: "2"}], volatility: stable, parallel: safe, settings: {search_path: s}`,
	},
	"Publication": {
		base:   "owner: a, tables: [s.t], tableFilters: []",
		other:  "owner: b, tables: [s.u], schemas: [empty], tableFilters: [{table: s.t, where: id > 1}], publishParam: [insert]",
		exempt: map[string]string{"all_tables": "it cannot be set along with tables"},
	},
	"Subscription": {
		base:   "conninfo: $SERVER, publications: [p], createSlot: false",
		other:  "conninfo: $SERVER application_name=other, publications: [q], slotName: other",
		exempt: map[string]string{"create_slot": onlyAtCreation}, polled: true,
	},
	"ReplicationSlot": {
		base: "name: logical, plugin: pgoutput", other: "plugin: test_decoding", polled: true,
		exempt: map[string]string{"database": "a slot of that name in another database is another object"},
	},
	"PhysicalReplicationSlot": {polled: true},
	"ForeignServer": {
		base:  `fdwName: w, serverOwner: a, serverVersion: "1", options: {host: a}`,
		other: `fdwName: w2, serverOwner: b, serverVersion: "2", options: {port: "1"}, serverType: other`,
	},
	"UserMapping": {
		base:  "userName: a, serverName: far, options: {user: a}, password: first secret",
		other: "options: {user: b}, password: second secret",
	},
	"SecurityLabel": {base: "labelProvider: anon, objectType: role, objectName: a, label: one", other: "label: two"},
	"RowSecurity": {
		base:  "schema: s, table: t, policies: [{name: p, roles: [a], using: id > 1}]",
		other: "policies: [{name: p, roles: [b], using: id > 2}, {name: q, command: insert, restrictive: true, with_check: id < 9}]",
	},
}

// It fails for a field that the kind's Read, its probe or its Plan leaves out.
func TestEveryFieldIsReadWatchedAndPlanned(t *testing.T) {
	server := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{LabelProvider: true, Settings: []string{"allow_in_place_tablespaces=on"}}})
	server.SQL(scenery...)
	fill := strings.NewReplacer("$SERVER", server.AddStock()).Replace
	for _, k := range config.Kinds {
		t.Run(k.Name, func(t *testing.T) {
			objecttest.About(t, k.Name)
			s, ok := samples[k.Name]
			if !ok {
				t.Fatal("add the kind to samples")
			}
			for name := range s.exempt {
				if _, ok := k.Field(name); !ok {
					t.Errorf("%s is exempt, but there is no such field", name)
				}
			}
			f := server.In(t)
			r := f.Apply(k.Name, "sample", fill(s.base))
			others := r.Parse(fill(s.other))
			for _, field := range k.Fields {
				if field.Has(kind.Key|kind.Status|kind.OnDelete) || s.exempt[field.Name] != "" {
					continue
				}
				// A failure leaves the object in no known state for the next field.
				if !t.Run(field.JSONName(), func(t *testing.T) { r = s.try(r.In(t), field, others[field.Name]) }) {
					break
				}
			}
		})
	}
}

// try takes one field to its other value and back, and returns the resource as it then is.
func (s sample) try(r *objecttest.Resource, field kind.Field, other json.RawMessage) *objecttest.Resource {
	t := r.T()
	if other == nil {
		other = derive(r.Got[field.Name])
	}
	if other == nil {
		t.Fatal("give the field another value in samples, or say there why it is exempt")
	}
	// Some changes to a list of objects can be made in place.
	if field.Has(kind.Immutable) && field.Fields == nil {
		r.With(field.Name, other).Failing(fault.Immutable, field.JSONName())
		return r
	}
	changed := s.change(r, field.Name, other)
	if field.Name == s.oneWay {
		return changed
	}
	return s.change(changed, field.Name, r.Spec[field.Name])
}

func derive(now json.RawMessage) json.RawMessage {
	if n, err := strconv.Atoi(string(now)); err == nil {
		return kind.Encode(n + 7)
	}
	return map[string]json.RawMessage{"true": kind.Encode(false), "false": kind.Encode(true)}[string(now)]
}

func (s sample) change(old *objecttest.Resource, field string, to json.RawMessage) *objecttest.Resource {
	t, r := old.T(), old.With(field, to)
	before, view := old.Look(), r.Look()
	if got := view.Changes.Fields(); !slices.Equal(got, []string{field}) {
		t.Fatalf("for %s, Read finds that %v differ; check the field's sql tag", to, got)
	}
	plan, err := view.Plan()
	if err != nil || !slices.ContainsFunc(plan.Steps, func(s object.Step) bool { return s.Changes.Has(field) }) {
		t.Fatalf("for %s, no step of Plan changes the field: %+v, %v", to, plan, err)
	}

	view = r.Ready().Look()
	if plan, err := view.Plan(); err != nil || len(plan.Steps) > 0 || !view.Settled() {
		t.Fatalf("after the change to %s, %v differ, and the plan is %+v, %v", to, view.Changes.Fields(), plan, err)
	}

	after := old.Look()
	switch {
	case !after.Changes.Has(field):
		t.Fatalf("the change to %s is no drift for the old spec", to)
	case (after.Sighting == nil) != s.polled:
		t.Fatalf("the sample has polled: %t, and the probe gives %v", s.polled, after.Sighting)
	case !s.polled && after.Sighting.Version == before.Sighting.Version:
		t.Fatalf("the drift probe misses the change to %s", to)
	}
	return r
}
