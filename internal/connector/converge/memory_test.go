package converge_test

import (
	"encoding/json"
	"testing"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

func TestLeftoversMergeTheItemsOfEarlierSpecs(t *testing.T) {
	role := func(items string) kind.Values {
		return kind.Values{"name": kind.Encode("r"), "database_settings": json.RawMessage(items)}
	}
	task := converge.Task{Kind: config.Role, Spec: converge.Spec{Want: role(`null`)}, Earlier: []kind.Values{
		role(`[{"database":"a","settings":{"x":"1","failed":"1"}},{"database":"reset","settings":{"x":"1"}}]`),
		role(`[{"database":"a","settings":{"y":"2"}}]`),
	}}
	left := task.Leftovers(converge.View{Got: role(`[{"database":"a","settings":{"x":"1","y":"2"}},{"database":"b","settings":{"x":"1"}}]`)})
	if got, want := string(kind.Encode(left)), `[{"database_settings":[{"database":"a","settings":{"x":"1","y":"2"}}],"name":"r"}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
