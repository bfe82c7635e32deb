package harness

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/config"
)

// RunExamples applies the examples, uses the quickstart's login, and deletes them all at once.
func (f *Fixture) RunExamples() {
	t := f.T
	_, publisher := f.NewPublisher()
	f.SetSecret("publisher", map[string]string{"conninfo": publisher})
	f.SetSecret("billing", map[string]string{"password": "secret"})
	f.Delete(f.DefaultConfig())
	var all []Object
	for _, pattern := range []string{"quickstart/*.yaml", "kinds/*.yaml"} {
		created, err := Local.CreateExamples(t.Context(), f.NS, pattern)
		f.Must(err)
		all = append(all, created...)
		f.Created.All = append(f.Created.All, created...)
	}
	f.Ready(Find(all, "Database", "shop"))
	f.SQLIn("shop", "CREATE TABLE invoices (tenant_id int PRIMARY KEY)")
	f.Reconcile(Find(all, "RowSecurity", "invoices"))
	for _, u := range all[1:] { // The first is the config.
		f.Ready(u)
	}
	for _, k := range config.Kinds {
		if !slices.ContainsFunc(all, func(u Object) bool { return u.GetKind() == k.Name }) {
			t.Errorf("%s has no example", k.Name)
		}
	}
	if out, err := f.PSQL(f.Secret("shop-db")["uri"], "CREATE TABLE orders.t (id int); DROP TABLE orders.t"); err != nil {
		t.Errorf("the quickstart's login: %s", out)
	}

	out, err := exec.CommandContext(t.Context(), Local.Kubectl(), "--kubeconfig", Local.Kubeconfig, "--cache-dir", t.TempDir(),
		"get", "--namespace", f.NS, "pggrant", "shop-orders").CombinedOutput()
	want := `NAME SYNCED READY ROLE DATABASE SCHEMA OBJECT-TYPE PRIVILEGES REASON AGE shop-orders True True shop shop orders schema ["USAGE","CREATE"] ReconcileSuccess`
	if err != nil || !strings.HasPrefix(strings.Join(strings.Fields(string(out)), " "), want) {
		t.Errorf("kubectl get: %v\n%s", err, out)
	}

	for _, u := range all {
		f.StartDelete(u)
	}
	// The config goes last, so a failure names the resource that holds it.
	for _, u := range slices.Backward(all) {
		f.Gone(u)
	}
	f.Catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 UNION SELECT datname FROM pg_database WHERE oid > 16383", "")
}
