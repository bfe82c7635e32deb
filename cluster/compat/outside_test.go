package compat_test

import (
	"encoding/json"
	"fmt"

	"github.com/xpg-project/provider-postgresql/config"
)

// These examples use config as a program outside this module would: they
// import nothing from internal. Their output is what release 41555bb printed.

func values(text string) (v map[string]json.RawMessage) {
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		panic(err)
	}
	return v
}

func Example_rules() {
	rules := config.Role.Rules
	role, err := rules.Normal(values(`{"name": "clerk", "roles": ["b", "a", "b"], "valid_until": "2040-01-01T01:00:00+01:00", "superuser": true}`))
	fmt.Printf("%s %v\n", role, err)
	_, err = rules.Normal(values(`{"name": "PUBLIC"}`))
	fmt.Println(err)
	fmt.Println(rules.Overlap(role, role))
	fmt.Printf("%q %q\n", rules.Place(role).Database, rules.Place(role).Locks)
	fmt.Println(rules.Reserved(nil, role), rules.Reserved(nil, values(`{"name": "pg_monitor"}`)))
	for _, touch := range rules.Touched(role) {
		fmt.Printf("%s %s %q %t\n", touch.Field, touch.Class, touch.Name, touch.Self)
	}
	probe := withZero(rules.Probe, role)
	fmt.Printf("%t %q\n", probe.Query != "", probe.Names)
	// Output:
	// map[assume_role:"" bypass_row_level_security:false connection_limit:-1 create_database:false create_role:false idle_in_transaction_session_timeout:0 inherit:true login:false name:"clerk" replication:false roles:["a","b"] search_path:[] settings:null skip_reassign_owned:true statement_timeout:0 superuser:true valid_until:"2040-01-01 00:00:00+00"] <nil>
	// spec.forProvider.name: "PUBLIC" is reserved
	// true
	// "" ["role/clerk"]
	// false true
	// spec.forProvider.name role "clerk" true
	// spec.forProvider.roles role "a" false
	// spec.forProvider.roles role "b" false
	// spec.forProvider.superuser power "make a superuser" false
	// true ["clerk" "" ""]
}

// withZero calls a method with the only session that outside code can make.
func withZero[S any, V ~map[string]json.RawMessage, R any](method func(*S, V) R, v V) R {
	return method(new(S), v)
}

func Example_kind() {
	role, err := config.Role.Validate(values(`{"name": "clerk", "login": true}`))
	fmt.Printf("%s %s %v\n", role["login"], role["connection_limit"], err)
	_, err = config.Role.Validate(values(`{"name": "clerk", "colour": "red"}`))
	fmt.Println(err)
	fmt.Println(config.Role.KeyOf(role))
	fmt.Println(config.Role.Same(role, values(`{"name":"clerk"}`)), config.Role.Same(role, values(`{"name":"other"}`)))
	fmt.Println(config.Role.Drift(values(`{"login":true,"connection_limit":5,"inherit":true}`), role))

	tables := func(names string) map[string]json.RawMessage {
		grant, err := config.Grant.Validate(values(`{"role": "clerk", "database": "shop", "schema": "public", "object_type": "table",
			"privileges": ["select"], "objects": [` + names + `]}`))
		if err != nil {
			panic(err)
		}
		return grant
	}
	fmt.Println(config.Grant.KeyOf(tables(`"a"`)))
	fmt.Println(config.Grant.Rules.Overlap(tables(`"a", "b"`), tables(`"b"`)), config.Grant.Same(tables(`"a"`), tables(`"b"`)))
	// Output:
	// true -1 <nil>
	// spec.forProvider: there is no field "colour"
	// Role{"name":"clerk"}
	// true false
	// [connection_limit]
	// Grant{"database":"shop","role":"clerk","schema":"public"}
	// true false
}
