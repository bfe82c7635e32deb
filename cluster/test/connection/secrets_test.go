package connection

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestConnectionSecretLogsInThroughEveryFormat(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		const user, password, database = "we:ird @/é", `p:a\s s@/?#%+&='"`, `d:b /+&\`
		f.SQL(`CREATE DATABASE "` + database + `"`)
		f.SetSecret("pw", map[string]string{"pw": password})
		f.Apply("Role", "r", `name: "`+user+`", login: true, passwordSecretRef: {name: pw, key: pw, $NS}, connectionDatabase: '`+database+`'`, harness.WithSecret)

		s := f.Secret("conn")
		want := "database dbname endpoint host jdbc-uri jdbc-url password pgpass port provider sslmode type uri user username"
		if got := strings.Join(slices.Sorted(maps.Keys(s)), " "); got != want {
			f.Errorf("the keys are %s", got)
		}
		pgpass := filepath.Join(f.TempDir(), "pgpass")
		f.Must(os.WriteFile(pgpass, []byte(s["pgpass"]), 0o600))
		place := []string{"PGHOST=" + s["host"], "PGPORT=" + s["port"], "PGUSER=" + s["username"], "PGDATABASE=" + s["database"]}
		for name, login := range map[string][]string{
			"uri":      {s["uri"]},
			"jdbc-uri": {strings.TrimPrefix(s["jdbc-uri"], "jdbc:")},
			"password": append([]string{"", "PGPASSWORD=" + s["password"]}, place...),
			"pgpass":   append([]string{"", "PGPASSFILE=" + pgpass}, place...),
		} {
			if got, err := f.PSQL(login[0], "SELECT current_user, current_database()", login[1:]...); got != user+"|"+database {
				f.Errorf("with %s: %s (%v)", name, got, err)
			}
		}
	})
}

func TestOtherKindsPublishNoLogin(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Apply("Database", "db", "", harness.WithSecret)
	s := f.Secret("conn")
	if s["database"] != "db" || s["username"] != "" || strings.Contains(strings.Join(slices.Collect(maps.Values(s)), " "), f.PG.Password) {
		t.Errorf("the Secret holds %q", s)
	}
	if f.Delete(u); f.FindSecret("conn") != nil {
		t.Error("the Secret outlived its resource")
	}
}

func TestAnotherSecretIsNeverOverwritten(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SetSecret("conn", map[string]string{"password": "theirs"})
	u := f.Failing(f.Create("Role", "r", "login: true", harness.WithSecret), "SecretNotOwned", "conn")
	f.Catalog("postgres", harness.LimitOf, "", "r")
	f.Delete(u)
	if got := f.Secret("conn"); len(got) != 1 || got["password"] != "theirs" {
		t.Errorf("the Secret holds %q", got)
	}
}
