package databaseaccess_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
)

var (
	seed   = flag.Uint64("seed", 1, "first seed of the property test")
	rounds = flag.Int("rounds", 4, "seeds that the property test tries")
)

// scatter makes random grants. Some are passed on, and some fail, as their grantor lacks the option.
func (f shop) scatter(random *rand.Rand) {
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	var script strings.Builder
	for range 60 {
		grant := pick("SELECT ON app.orders", "SELECT, UPDATE ON app.orders", "SELECT (id) ON app.orders", "UPDATE (total) ON app.orders", "ALL ON app.cards", "SELECT ON tenant_1.cards_1",
			"USAGE ON SCHEMA app", "USAGE ON SCHEMA app, tenant_1", "USAGE ON app.orders_id_seq", "EXECUTE ON FUNCTION app.f", "CONNECT ON DATABASE shop")
		fmt.Fprintf(&script, "BEGIN SET ROLE %s; GRANT %s TO %s%s; EXCEPTION WHEN OTHERS THEN END;", pick("owner", "owner", "dave", "intern", "reader"),
			grant, pick("dave", "intern", "reader", "writer", "PUBLIC"), pick("", " WITH GRANT OPTION", " WITH GRANT OPTION"))
	}
	f.SQLIn("shop", "DO $$ BEGIN "+script.String()+" END $$")
}

func TestRevokeLeavesExactlyWhatIsDeclared(t *testing.T) {
	f := open(t, objecttest.Setting{Limited: true})
	f.as("owner", "GRANT USAGE ON SCHEMA app, tenant_1 TO PUBLIC")
	const spec = `public: Closed, undeclared: Revoke, access: [{role: writer, profile: write}, {role: reader, profile: read, except: [cards]}]`
	const all = lists + " ORDER BY 1, 2, 3"
	f.access(spec).Ready()
	clean := f.Query("shop", all)
	for s := *seed; s < *seed+uint64(*rounds); s++ { //nolint:gosec // It is a small count.
		t.Log("seed", s)
		f.as("owner", "GRANT USAGE ON SCHEMA app, tenant_1 TO PUBLIC", "REVOKE ALL ON app.orders, app.cards FROM writer")
		f.scatter(rand.New(rand.NewPCG(s, 0))) //nolint:gosec // The seed must repeat a run.
		r := f.access(spec)
		f.wantNoStepToOvershoot(r)
		f.says(r.Ready(), "undeclared")
		f.Catalog("shop", all, clean)
	}
}
