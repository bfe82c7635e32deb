package object_test

import (
	"context"
	"errors"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func TestTheReleasedRulesStillWork(t *testing.T) {
	objecttest.About(t, "Role")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE r")
	rules, ctx := config.Role.Rules, t.Context()
	want, err := config.Role.Validate(kind.Values{"name": kind.Encode("r"), "connection_limit": kind.Encode(3)})
	f.Must(err)
	f.Must(f.Use(func(s *postgres.Session) error {
		env := &kind.Env{Session: s, Terraform: func(ctx context.Context, prior, _ kind.Values) error {
			return s.Run(ctx, "DROP ROLE "+kind.Text(prior, "id"))
		}}
		got, err := rules.Observe(ctx, env, want)
		if f.Must(err); string(got["connection_limit"]) != "-1" {
			t.Errorf("Observe gives %s", kind.Encode(got))
		}
		refusal, err := rules.Refusal(ctx, s, want)
		f.Must(errors.Join(refusal, err, rules.Write(ctx, env, want, got)))
		f.Catalog("postgres", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'r'", "3")
		return rules.Remove(ctx, env, want, got, nil)
	}))
	f.Catalog("postgres", "SELECT to_regrole('r')", "")
}
