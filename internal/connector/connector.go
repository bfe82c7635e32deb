// Package connector observes, creates, updates and deletes the objects of any
// kind, through a Terraform workspace and the kind's rules.
package connector

import (
	"context"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/resource"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/semaphore"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/kube/secrets"
	"github.com/xpg-project/provider-postgresql/internal/policy"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// A Resource is a managed resource of any generated kind.
type Resource interface {
	resource.Terraformed
	ClearObservation()
}

// Shared is what the connectors of all kinds have in common.
type Shared struct {
	Store   *terraform.Store
	Servers *postgres.Servers
	Logins  login.Resolver
	Secrets *secrets.Cache
	Claims  *Claims
	Wake    *requeue.Registry
	Drift   *drift.Watcher
	Policy  policy.Resolver
	Tenants tenancy.Resolver
	// Locks serialises writes that would collide, and Writers bounds the
	// writes on each server.
	Locks, Writers *semaphore.Semaphore
}

// A Pass is one reconcile of one resource.
type Pass interface {
	// Save stores the resource's annotations, and keeps it and its provider
	// config from being deleted unnoticed.
	Save(ctx context.Context, mg Resource) error
	// Report is where the connector says what it found and did.
	Report() *Report
	// Waiter records what the pass read, so that a change to it requeues the resource.
	Waiter() requeue.Waiter
}

// A Report holds what the managed reconciler has no place for.
type Report struct {
	// Err is why the pass could not do its work.
	Err error
	// UsesConfig is set once the provider config was found.
	UsesConfig bool
	// Ready is nil if the pass could not tell.
	Ready *xpv2.Condition
	// Running is the operation that goes on after the pass.
	Running terraform.Action
	// Finished is the operation whose result the pass took over.
	Finished *terraform.Outcome
	// ReadOnly is set if the object was read but may not be updated, and
	// Drift then names the fields that differ.
	ReadOnly bool
	Drift    []string
	// Gone is set when a deleted resource leaves nothing behind.
	Gone bool
}

// A Connector serves one kind in one scope.
type Connector struct {
	Shared
	Kind      *kind.Kind
	Callbacks controller.CallbackProvider
}

// Connect opens the resource's workspace.
func (c *Connector) Connect(ctx context.Context, pass Pass, mg xpresource.Managed) (managed.ExternalClient, error) {
	r, ok := mg.(Resource)
	if !ok {
		return nil, fmt.Errorf("%T is not a generated kind", mg)
	}
	e := &external{Connector: c, pass: pass, report: pass.Report(), mg: r, claim: ClaimOf(mg, c.Kind), may: permitted(mg)}
	// The policy has no say where nothing could be written or deleted anyway.
	if e.may.any() {
		p, err := c.Policy.For(ctx, pass.Waiter(), mg)
		if err != nil && (!meta.WasDeleted(mg) || e.claim.held()) {
			e.report.Err = err
			return nil, err
		}
		e.may = permissions{create: e.may.create && p.Writes(), update: e.may.update && p.Writes(), delete: e.may.delete && p.Deletes()}
	}
	pass.Waiter().On(drift.Key(mg.GetUID()))
	e.workspace = c.Store.Workspace(mg.GetUID())
	return e, nil
}

// permissions are what a resource may do to its object.
type permissions struct{ create, update, delete bool }

func (p permissions) any() bool { return p.create || p.update || p.delete }

func permitted(mg xpresource.Managed) permissions {
	policies := mg.GetManagementPolicies()
	has := func(a xpv2.ManagementAction) bool {
		return slices.Contains(policies, a) || slices.Contains(policies, xpv2.ManagementActionAll)
	}
	// The managed reconciler has already let go of a resource that orphans its object.
	return permissions{create: has(xpv2.ManagementActionCreate), update: has(xpv2.ManagementActionUpdate), delete: has(xpv2.ManagementActionDelete)}
}
