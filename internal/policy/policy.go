// Package policy decides the reconcile policy of a resource, from its own
// annotation, its Namespace's, or the provider's default.
package policy

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

// Annotation holds the policy, on a resource or a Namespace.
const Annotation = "postgresql.crossplane.io/reconcile-policy"

// A Policy narrows what a resource's managementPolicies allow.
type Policy string

// The policies.
const (
	Manage         Policy = "manage"
	Skip           Policy = "skip"
	DetachOnDelete Policy = "detach-on-delete"
	KeepData       Policy = "keep-data"
)

// Writes reports whether the object may be created and updated.
func (p Policy) Writes() bool { return p == Manage || p == KeepData || p == DetachOnDelete }

// Deletes reports whether an object that holds data, or one that does not, goes with its resource.
func (p Policy) Deletes(holdsData bool) bool { return p == Manage || p == KeepData && !holdsData }

// A Resolver finds the policy that applies to a resource.
type Resolver struct {
	Default Policy
	// Inherited reads the Annotation of a Namespace.
	Inherited func(ctx context.Context, w requeue.Waiter, namespace string) (string, error)
}

// For returns the policy. It never falls back past a level that is invalid or
// unreadable, as a typo must not permit DROP DATABASE.
func (r Resolver) For(ctx context.Context, w requeue.Waiter, o metav1.Object) (Policy, error) {
	value, where := o.GetAnnotations()[Annotation], "the resource"
	if value == "" && o.GetNamespace() != "" {
		var err error
		if value, err = r.Inherited(ctx, w, o.GetNamespace()); err != nil {
			return "", err
		}
		where = "Namespace " + o.GetNamespace()
	}
	switch p := Policy(value); p {
	case "":
		return r.Default, nil
	case Manage, KeepData, Skip, DetachOnDelete:
		return p, nil
	default:
		return "", fault.InvalidPolicy.Errorf("%s on %s is %q, so nothing is written or deleted; use %s, %s, %s or %s",
			Annotation, where, value, KeepData, Manage, Skip, DetachOnDelete)
	}
}
