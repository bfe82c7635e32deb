package review_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/review"
)

func change(field, on, from, to string) object.Change {
	c := object.Change{Field: field, On: on}
	if from != "" {
		c.From = json.RawMessage(from)
	}
	if to != "" {
		c.To = json.RawMessage(to)
	}
	return c
}

func revoke(table string) object.Step {
	s := object.SQL(object.Update, "REVOKE "+table).Making(object.Changes{change("privileges", "TABLE "+table, `["INSERT","SELECT"]`, `["SELECT"]`)})
	s.Losses = []object.Loss{{Role: "etl", What: "INSERT", On: table}}
	return s
}

func TestAChangeInWords(t *testing.T) {
	alter := func(changes ...object.Change) []object.Step {
		return []object.Step{object.SQL(object.Update, "ALTER "+object.Secret).Making(changes)}
	}
	create := object.Step{
		Action: object.Create, Changes: object.Changes{change("login", "", "", "true")},
		Terraform: &object.Call{Config: kind.Values{"login": kind.Encode(true), "superuser": kind.Encode(false), "password": kind.Encode(object.Secret)}},
	}
	for name, c := range map[string]struct {
		kind            *kind.Kind
		action          object.Action
		joins           []string
		steps           []object.Step
		sentence, lines string
	}{
		"nothing": {kind: config.Role, action: object.Update},
		"a secret": {
			kind: config.Role, action: object.Update, steps: alter(change("password", "", `"old"`, `"new"`)),
			sentence: "password changes", lines: "password changes|ALTER (secret)",
		},
		"what seems secret": {
			kind: config.Function, action: object.Update, steps: []object.Step{
				object.SQL(object.Update, `F "it's" SET "app"."jwt_secret" TO E'a''\\b' SET "work_mem" TO '1' ADD "api_key" 'k' AS 'connect(''host=h password=p'')'`).Making(object.Changes{
					change("settings", "", `{"api_key":"k"}`, `{}`), change("body", "", `"host=h password=p"`, `"password = 1"`),
					change("database_settings", "", `[{"settings":{"token":"t"}}]`, `[]`),
				}),
			},
			sentence: `settings.api_key: (secret) -> (none); body: (secret) -> "password = 1"; databaseSettings: [{settings: {token: (secret)}}] -> []`,
			lines: `settings.api_key: (secret) -> (none)|body: (secret) -> "password = 1"|databaseSettings: [{settings: {token: (secret)}}] -> []|` +
				`F "it's" SET "app"."jwt_secret" TO (secret) SET "work_mem" TO '1' ADD "api_key" (secret) AS (secret)`,
		},
		"the options of a deletion": {
			kind: config.Schema, action: object.Delete, lines: "dropCascade: true",
			steps: []object.Step{{Action: object.Delete, Terraform: &object.Call{Prior: kind.Values{"name": kind.Encode("s"), "drop_cascade": kind.Encode(true)}}}},
		},
		"only the entries that differ": {
			kind: config.Role, action: object.Update, steps: alter(change("settings", "", `{"a":"1","b":"x y","same":"s"}`, `{"a":"2","c":"<3>","same":"s"}`)),
			sentence: `settings.a: 1 -> 2; settings.b: "x y" -> (none); settings.c: (none) -> "<3>"`,
			lines:    `settings.a: 1 -> 2|settings.b: "x y" -> (none)|settings.c: (none) -> "<3>"|ALTER (secret)`,
		},
		"a create that SQL finishes": {
			kind: config.Role, action: object.Create, joins: []string{"owner"}, steps: append([]object.Step{create}, alter(change("login", "", "false", "true"))...),
			sentence: "login: true; the admin becomes a member of owner", lines: "the admin becomes a member of owner|login: true|password: (secret)|ALTER (secret)",
		},
		"one step gives and another takes": {
			kind: config.Grant, action: object.Update, steps: []object.Step{
				object.SQL(object.Update, "GRANT").Making(object.Changes{change("privileges", "TABLE s.a", `["INSERT","SELECT"]`, `["INSERT","SELECT","UPDATE"]`)}), revoke("s.a"),
			},
			sentence: "etl loses INSERT on s.a; privileges: [INSERT, SELECT] -> [SELECT, UPDATE] on s.a",
			lines:    "privileges: [INSERT, SELECT] -> [SELECT, UPDATE] on s.a|GRANT|REVOKE s.a",
		},
		"tables that change alike": {
			kind: config.Grant, action: object.Update, steps: []object.Step{revoke("s.a"), revoke("s.b")},
			sentence: "etl loses INSERT on s.a, s.b; privileges: [INSERT, SELECT] -> [SELECT] on s.a, s.b",
			lines:    "privileges: [INSERT, SELECT] -> [SELECT] on s.a, s.b|REVOKE s.a|REVOKE s.b",
		},
	} {
		got := review.Of(c.kind, c.action, c.joins, c.steps)
		if lines := strings.Join(got.Lines(), "|"); got.Sentence() != c.sentence || lines != c.lines || (got.Action == "") != (c.steps == nil) {
			t.Errorf("%s: got %q\n%s\n%s", name, got.Action, got.Sentence(), lines)
		}
	}
}

func TestALargeChangeIsCutAndSaysSo(t *testing.T) {
	var steps []object.Step
	for i := range 5000 {
		steps = append(steps, revoke(fmt.Sprint("s.t", i)))
	}
	steps[0].SQL[0] = strings.Repeat("ż", 5000)
	whole := review.Of(config.Grant, object.Update, nil, steps)
	line := string(kind.Encode(whole.Bounded()))
	if len(line) > 4000 || strings.Count(line, "[4980 more]") != 3 || !strings.Contains(line, "ż [cut]") || strings.ContainsRune(line, utf8.RuneError) {
		t.Errorf("the log would have %d bytes: %s", len(line), line)
	}
	if len(whole.Steps) != 5000 || len(whole.Losses[0].On) != 5000 || len(whole.Steps[0].SQL[0]) != 10000 {
		t.Error("the whole change was cut too")
	}
	if got := whole.Sentence(); !strings.HasPrefix(got, "etl loses INSERT on s.t0, s.t1, s.t2, s.t3, s.t4 and 4995 more;") {
		t.Error(got)
	}
}
