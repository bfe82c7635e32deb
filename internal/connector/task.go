package connector

import (
	"context"
	"time"

	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/drift/watcher"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// TenantOf returns a resource's standing with its config.
func (s Shared) TenantOf(ctx context.Context, w requeue.Waiter, mg xpresource.Managed) (tenancy.Tenant, error) {
	config, err := s.Logins.Config(ctx, w, mg)
	if err != nil {
		return tenancy.Tenant{}, err
	}
	return s.Tenants.For(ctx, w, mg.GetNamespace(), config)
}

// reach logs in with a config, and calls fn, if any, while it is connected.
func (s Shared) reach(ctx context.Context, w requeue.Waiter, config connection.Config, fn func(*postgres.Session, converge.Server) error) (converge.Server, error) {
	l, err := s.Logins.Login(ctx, w, config)
	at := converge.Server{Source: l.Source, Settings: l.Settings}
	if err != nil {
		return at, err
	}
	err = s.Servers.Use(ctx, at.Source, at.Settings, func(session *postgres.Session) error {
		if at.Info = session.Info; fn == nil {
			return nil
		}
		return fn(session, at)
	})
	return at, err
}

// connect starts the pass's task, and calls fn while it is logged in to the task's server.
func (e *external) connect(ctx context.Context, fn func(*postgres.Session) error) error {
	w := e.pass.Waiter()
	config, err := e.Logins.Config(ctx, w, e.mg)
	if err != nil {
		return err
	}
	tenant, err := e.Tenants.For(ctx, w, e.mg.GetNamespace(), config)
	if err != nil {
		return err
	}
	e.config = watcher.Config{Key: login.Key(config), Interval: config.Connection().DriftIntervalOr(e.Logins.DriftInterval)}
	e.report.UsesConfig, e.report.DriftInterval = true, e.config.Interval
	_, err = e.reach(ctx, w, config, func(s *postgres.Session, at converge.Server) error {
		e.task = converge.Task{Kind: e.Kind, Server: at, Tenant: tenant, KeepsData: e.keepsData, Watched: e.config.Interval > 0}
		e.task.Clock = e.claim.on(at).clock(time.Now())
		e.introduce(&e.task, w)
		e.task.WasBlocked = e.mg.GetCondition(xpv2.TypeSynced).Reason == xpv2.ConditionReason(fault.Blocked)
		return fn(s)
	})
	return err
}

// introduce lets a task ask about other resources.
func (e *external) introduce(t *converge.Task, w requeue.Waiter) {
	others := givers{rivals: e.rivals(w), kind: e.Kind, of: e.mg.GetUID()}
	t.Claimed, t.Declared, t.Heirs = others.claimed, others.declared, e.heirs(others)
	t.Givers, t.Undecided = others.in, others.undecided
}

// detachedTask is a copy of the task for an operation, which may outlive the pass.
func (e *external) detachedTask() converge.Task {
	t, log := e.task, e.Log.WithValues("resource", e.claim.Holder)
	e.introduce(&t, requeue.Waiter{})
	t.Before = func(s object.Step) {
		log.Debug("Running a step", "action", s.Action, "terraform", s.Terraform != nil, "fields", s.Changes.Fields(), "loses", s.Loses)
	}
	return t
}
