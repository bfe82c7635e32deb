package lifecycle

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the property test")
	rounds = flag.Int("rounds", 2, "values that the property test sends through each field")
)

var awkward = []string{
	"'", `"`, `\`, " ", ".", "=", ",", ", ", "(", ")", ";", "--", "/*", "%", "#", "?", "$$", "${1+1}", "%{x}", "\n", "-", "_", "Upper", "é", "日本", "{", "}",
	"'; DROP TABLE victim; --", `"; DROP TABLE victim; --`, "(); DROP TABLE victim; --",
}

// everything lists each object of the server and the database, with what could change about it.
const everything = `SELECT string_agg(line, E'\n' ORDER BY line) FROM (
	SELECT r::text FROM pg_authid r UNION ALL SELECT m::text FROM pg_auth_members m UNION ALL SELECT s::text FROM pg_db_role_setting s UNION ALL
	SELECT (datname, datdba, datallowconn, coalesce(datacl, acldefault('d', datdba)))::text FROM pg_database UNION ALL
	SELECT (nspname, nspowner, coalesce(nspacl, acldefault('n', nspowner)))::text FROM pg_namespace UNION ALL
	SELECT (relname, relowner, coalesce(relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner)))::text FROM pg_class WHERE oid > 16383 UNION ALL
	SELECT (attname, attacl)::text FROM pg_attribute WHERE attrelid > 16383 AND attacl IS NOT NULL UNION ALL
	SELECT proname FROM pg_proc WHERE oid > 16383 UNION ALL SELECT extname FROM pg_extension UNION ALL SELECT d::text FROM pg_default_acl d UNION ALL
	SELECT polname FROM pg_policy UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT subname FROM pg_subscription UNION ALL SELECT slot_name FROM pg_replication_slots UNION ALL
	SELECT s::text FROM pg_foreign_server s UNION ALL SELECT m::text FROM pg_user_mapping m UNION ALL SELECT l::text FROM pg_seclabels l) t (line)`

// textFields walks the CRD, so that a new field cannot go untested.
func textFields(t *testing.T, k *kind.Kind) (names []string) {
	var walk func(prefix string, fields []kind.Field, parent props)
	walk = func(prefix string, fields []kind.Field, parent props) {
		for _, f := range fields {
			p, ok := parent.Properties[f.JSONName()]
			switch {
			case f.Fields != nil:
				walk(prefix+f.Name+".", f.Fields, *p.Items.Schema)
			case ok && !f.Has(kind.Secret) && p.Type != "boolean" && p.Type != "integer":
				names = append(names, prefix+f.Name)
			}
		}
	}
	for _, crd := range readCRDs(t) {
		if crd.Name == k.Plural+".postgresql.m.crossplane.io" {
			walk(k.Name+".", k.Fields, crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["forProvider"])
		}
	}
	return names
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	for i, k := range config.Kinds {
		t.Run(k.Name, func(t *testing.T) {
			f := harness.Parallel(t, harness.WithLabelProvider(harness.Setting{Postgres: stack.PostgresOptions{Settings: []string{"check_function_bodies=off", "allow_in_place_tablespaces=on"}}}))
			const foreign = "CREATE FOREIGN DATA WRAPPER wrapper; CREATE SERVER far FOREIGN DATA WRAPPER wrapper"
			f.SQLIn("template1", foreign, "CREATE TABLE inherited ()")
			f.SQL(foreign, "CREATE ROLE owner", "CREATE ROLE reader", "CREATE TABLE victim ()", "CREATE TABLE wide ()")
			if k.Name == "Subscription" {
				_, conninfo := f.NewPublisher()
				f.SetSecret("publisher", map[string]string{"it": conninfo})
			}
			random, n := rand.New(rand.NewPCG(*seed, uint64(i))), 0 //nolint:gosec // The seed must repeat a run.
			draw := func() string {
				n++
				value := fmt.Sprint("v", n)
				for range 1 + random.IntN(3) {
					if piece := awkward[random.IntN(len(awkward))]; len(value+piece) < 64 {
						value += piece
					}
				}
				return value
			}
			for _, name := range textFields(t, k) {
				for _, value := range valuesFor(name, draw) {
					send(f, k, name, value)
				}
			}
		})
	}
}

// valuesFor draws a field's values, of which at least one is valid.
func valuesFor(field string, draw func() string) (values []string) {
	for range *rounds {
		values = append(values, draw())
	}
	if word, ok := words[field]; ok {
		return append(values, word)
	}
	for !slices.ContainsFunc(values, func(v string) bool { return valid(field, v) }) {
		if v := draw(); valid(field, v) {
			values = append(values, v)
		}
	}
	return values
}

// send demands that a valid value is stored exactly, and that any other is refused.
func send(f *harness.Fixture, k *kind.Kind, name, value string) {
	r, ok := routes[name]
	if !ok {
		f.Fatalf("%s has no route", name)
	}
	if r.before != "" {
		f.SQL(strings.ReplaceAll(r.before, "$I", pgx.Identifier{value}.Sanitize()))
	}
	before := f.Query("postgres", everything)
	quoted, err := json.Marshal(value)
	f.Must(err)

	u := f.Resource(k.Name, "it", strings.ReplaceAll(r.spec, "$V", string(quoted)), harness.WithSecret)
	if err := f.TryCreate(u); err != nil {
		if path := strings.Split(name, "."); valid(name, value) || !strings.Contains(err.Error(), kind.JSONName(path[len(path)-1])) {
			f.Errorf("%s = %q: %v", name, value, err)
		}
		return
	}
	f.Await(u, "decided", func() bool { return !slices.Contains([]string{"", "Applying"}, harness.Current(u, "Synced").Reason) })
	switch synced := harness.Current(u, "Synced"); {
	case synced.Status == metav1.ConditionTrue && !valid(name, value):
		f.Errorf("%s = %q is not valid, but was accepted", name, value)
	case synced.Status == metav1.ConditionTrue:
		if !r.holds(f, value) {
			f.Errorf("%s = %q is Ready, but not stored as it is", name, value)
		}
		f.Settled(u)
	case valid(name, value), synced.Reason != "InvalidInput" && synced.Reason != "DependencyNotFound":
		f.Errorf("%s = %q: %s: %s", name, value, synced.Reason, synced.Message)
	}
	if f.Delete(u); f.Query("postgres", everything) != before {
		f.Fatalf("%s = %q changed another object, or left one behind", name, value)
	}
}

// holds reports whether the value has arrived unchanged at the route's end.
func (r route) holds(f *harness.Fixture, value string) bool {
	if r.stored == "" {
		return f.Secret("conn")["database"] == value
	}
	database := "postgres"
	if strings.HasPrefix(r.stored, inDatabase) {
		database = value
	}
	return f.Query(database, "SELECT EXISTS ("+r.stored+")", value) == "t"
}
