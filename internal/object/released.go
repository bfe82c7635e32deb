package object

import (
	"cmp"
	"context"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// released adapts a Type to the methods of kind.Behaviour that only programs
// outside this module call, through config.Role.Rules and its like.
type released struct{ of Type }

func release(k *kind.Kind, t Type) released {
	for _, f := range k.Fields {
		if f.Ref != nil && !f.Ref.Elsewhere {
			f.Ref.Query = Existence[f.Ref.Kind]
		}
	}
	return released{t}
}

func (r released) read(ctx context.Context, env *kind.Env, q Request) (Reading, error) {
	// Without a cluster, no other resource claims anything.
	q.Secret, q.Claimed = env.Secret, func(context.Context, Cover) (bool, error) { return false, nil }
	q.Declared, q.Now = q.Claimed, time.Now()
	return r.of.Read(ctx, env.Session, q)
}

func (r released) run(ctx context.Context, env *kind.Env, want kind.Values, found Reading, plan Plan) error {
	if _, err := env.Join(ctx, plan.Rights...); err != nil {
		return err
	}
	result := Runner{
		Session:   env.Session,
		Terraform: func(ctx context.Context, c Call) error { return env.Terraform(ctx, c.Prior, c.Config) },
		Secret:    func() (string, error) { return r.of.Reveal(want, env.Info, env.Secret) },
	}.Run(ctx, plan)
	return cmp.Or(found.Explain(result.Err), plan.Unmet)
}

func (r released) Observe(ctx context.Context, env *kind.Env, want kind.Values) (kind.Values, error) {
	found, err := r.read(ctx, env, Request{Object: want})
	if err != nil {
		return nil, err
	}
	return found.State(), nil
}

func (r released) Refusal(ctx context.Context, s *postgres.Session, want kind.Values) (refusal, err error) {
	found, err := r.read(ctx, &kind.Env{Session: s}, Request{Object: want})
	if err != nil {
		return nil, err
	}
	_, refusal = found.Plan(want, found.Changes(want, nil))
	return refusal, nil
}

func (r released) Write(ctx context.Context, env *kind.Env, want, _ kind.Values) error {
	found, err := r.read(ctx, env, Request{Object: want})
	if err != nil {
		return err
	}
	plan, err := found.Plan(want, found.Changes(want, nil))
	if err != nil {
		return err
	}
	return r.run(ctx, env, want, found, plan)
}

func (r released) Remove(ctx context.Context, env *kind.Env, want, _, keep kind.Values) error {
	q := Request{Object: want, Given: Given{Deleting: true}}
	if keep != nil {
		q.Keep = []kind.Values{keep}
	}
	found, err := r.read(ctx, env, q)
	if err != nil {
		return err
	}
	plan, err := found.PlanDelete()
	if err != nil {
		return err
	}
	return r.run(ctx, env, want, found, plan)
}
