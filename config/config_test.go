package config

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Admission keeps these from the cluster tests, but initProvider, a claim or
// outdated CRDs can still bring them.
func TestRunTimeRefusesWhatAdmissionDoes(t *testing.T) {
	for _, tc := range []struct {
		kind        *kind.Kind
		spec, field string
	}{
		{Schema, `{"database": "a#b"}`, "database"},
		{Role, `{"name": "` + strings.Repeat("é", 32) + `"}`, "name"},
		{Role, `{"name": "Public"}`, "name"},
		{Role, `{"search_path": [""]}`, "searchPath"},
		{Role, `{"statement_timeout": -1}`, "statementTimeout"},
		{Role, `{"settings": {"a": "\u0000"}}`, "settings"},
		{Role, `{"connection_templates": {"password": "x"}}`, "connectionTemplates"},
		{Role, `{"reassign_owned_to": "heir", "skip_reassign_owned": false}`, "reassignOwnedTo"},
		{Role, `{"name": "r", "reassign_owned_to": "r"}`, "reassignOwnedTo"},
		{GrantRole, `{"until": "2030-02-30T00:00:00Z"}`, "until"},
		{GrantRole, `{"until": "2030-01-31T18:00:00"}`, "until"},
		{Grant, `{"until": "4h"}`, "until"},
		{Database, `{"connection_limit": -2}`, "connectionLimit"},
		{Grant, `{"object_type": "table", "schema": "s", "privileges": ["EXECUTE"]}`, "privileges"},
		{Grant, `{"object_type": "table", "schema": "s", "columns": ["c"]}`, "columns"},
		{Grant, `{"object_type": "foreign_server"}`, "objects"},
		{Grant, `{"object_type": "database", "objects": ["a"]}`, "objects"},
		{Grant, `{"object_type": "database", "role": "PUBLIC", "with_grant_option": true}`, "withGrantOption"},
		{Grant, `{"object_type": "parameter"}`, "objects"},
		{Grant, `{"object_type": "schema", "schema": "s", "except": ["t"]}`, "except"},
		{Grant, `{"object_type": "function", "schema": "s", "except": ["f(int)"]}`, "except"},
		{Role, `{"database_settings": [{"database": "d"}, {"database": "d"}]}`, "databaseSettings"},
		{Role, `{"database_settings": [{"database": "d", "settings": {"a; b": "c"}}]}`, "databaseSettings"},
		{Database, `{"locale_provider": "libc", "icu_locale": "de"}`, "icuLocale"},
		{Database, `{"builtin_locale": "C", "icu_locale": "de"}`, "builtinLocale"},
		{RowSecurity, `{"policies": [{"name": "p"}, {"name": "p"}]}`, "policies"},
		{RowSecurity, `{"policies": [{"name": "p", "using": "true); SELECT (1"}]}`, "policies"},
		{RowSecurity, `{"policies": [{"name": "p", "with_check": "true) USING (true"}]}`, "policies"},
		{RowSecurity, `{"policies": [{"name": "p", "command": "insert", "using": "true"}]}`, "policies"},
		{RowSecurity, `{"policies": [{"name": "p", "command": "select", "with_check": "true"}]}`, "policies"},
		{DefaultPrivileges, `{}`, "objectType"},
		{DefaultPrivileges, `{"object_type": "schema", "schema": "s"}`, "schema"},
		{Function, `{"arg": [{"type": "int) RETURNS int --"}]}`, "arg"},
		{Function, `{"arg": [{"type": "int", "Type": "int) RETURNS int --"}]}`, "arg"},
		{Publication, `{"all_tables": true, "tables": ["t"]}`, "tables"},
		{Subscription, `{"publications": []}`, "publications"},
		{UserMapping, `{"options": {"sslpassword": "x"}}`, "options"},
		{SecurityLabel, `{"object_type": "role r IS NULL; --"}`, "objectType"},
	} {
		var v kind.Values
		if err := json.Unmarshal([]byte(tc.spec), &v); err != nil {
			t.Fatal(err)
		}
		_, err := tc.kind.Validate(v)
		if fault.ReasonOf(err) != fault.InvalidInput || !strings.HasPrefix(err.Error(), "spec.forProvider."+tc.field+":") {
			t.Errorf("%s %s gave %v", tc.kind.Name, tc.spec, err)
		}
	}
}

func TestKeepDataLeavesJustTheKindsThatHoldData(t *testing.T) {
	stays := map[string]bool{
		"Database": true, "Schema": true, "Extension": true, "Function": true, "Publication": true, "Subscription": true,
		"ReplicationSlot": true, "PhysicalReplicationSlot": true, "ForeignServer": true, "RowSecurity": true,
		"Role": false, "Grant": false, "GrantRole": false, "DefaultPrivileges": false, "UserMapping": false, "SecurityLabel": false, "DatabaseAccess": false,
	}
	for _, k := range Kinds {
		if want, listed := stays[k.Name]; !listed {
			t.Errorf("say whether keep-data leaves a %s", k.Name)
		} else if k.HoldsData() != want {
			t.Errorf("keep-data leaves a %s: %t", k.Name, k.HoldsData())
		}
	}
}
