// Package tenancy confines each namespace on a shared server to what it created.
package tenancy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

// The config's settings, as a denial names them.
const (
	allowedNamespaces = "allowedNamespaces"
	trustedNamespaces = "trustedNamespaces"
	allowedKinds      = "allowedKinds"
	allowedExtensions = "allowedExtensions"
	allowedSettings   = "allowedSettings"
)

// ErrUndecided is in the denial by a selector that gave no answer.
var ErrUndecided = errors.New("cannot evaluate")

// A Tenant is a resource's standing with its config.
type Tenant struct {
	// Namespace is empty for a cluster-scoped resource.
	Namespace string
	// Shared is set for a ClusterProviderConfig. What is created through one is
	// marked, also while the namespace is trusted, as trust can end.
	Shared   bool
	Confined bool

	config string
	rules  connection.Tenancy
}

// A Resolver finds tenants.
type Resolver struct {
	// Labels reads those of a Namespace.
	Labels func(ctx context.Context, w requeue.Waiter, namespace string) (map[string]string, error)
}

// For fails if the namespace may not use the config.
func (r Resolver) For(ctx context.Context, w requeue.Waiter, namespace string, config connection.Config) (Tenant, error) {
	shared, ok := config.(connection.Shared)
	if !ok {
		return Tenant{Namespace: namespace}, nil
	}
	t := Tenant{Namespace: namespace, Shared: true, Confined: true, config: shared.GetName(), rules: shared.Tenancy()}
	if t.rules.AllowedNamespaces != nil {
		if ok, err := r.among(ctx, w, t, allowedNamespaces, t.rules.AllowedNamespaces); err != nil {
			return t, err
		} else if !ok {
			return t, fault.Forbidden.Errorf("spec.providerConfigRef: namespace %q may not use this config; %s", namespace, t.remedy("it", allowedNamespaces))
		}
	}
	// A doubt about trust denies too. Taking the namespace for confined would
	// close its new databases, and let go of what it is deleting.
	trusted, err := r.among(ctx, w, t, trustedNamespaces, t.rules.TrustedNamespaces)
	t.Confined = !trusted
	return t, err
}

func (r Resolver) among(ctx context.Context, w requeue.Waiter, t Tenant, setting string, set *connection.Namespaces) (bool, error) {
	if set == nil {
		return false, nil
	}
	if named := slices.Contains(set.Names, t.Namespace); named || set.Selector == nil {
		return named, nil
	}
	var have labels.Set
	selector, err := metav1.LabelSelectorAsSelector(set.Selector)
	if err == nil {
		have, err = r.Labels(ctx, w, t.Namespace)
	}
	if err != nil {
		return false, fault.Forbidden.Errorf("spec.providerConfigRef: %w spec.tenancy.%s.selector of ClusterProviderConfig %q: %w", ErrUndecided, setting, t.config, err)
	}
	return selector.Matches(have), nil
}

func (t Tenant) remedy(what, setting string) string {
	return fmt.Sprintf("to allow this, add %s to spec.tenancy.%s of ClusterProviderConfig %q", what, setting, t.config)
}

// CheckSelectors refuses a config with a selector that cannot be parsed.
func CheckSelectors(config connection.Config) error {
	shared, ok := config.(connection.Shared)
	if !ok {
		return nil
	}
	for i, set := range []*connection.Namespaces{shared.Tenancy().AllowedNamespaces, shared.Tenancy().TrustedNamespaces} {
		if set == nil {
			continue
		}
		if _, err := metav1.LabelSelectorAsSelector(set.Selector); err != nil {
			return fault.InvalidProviderConfig.Errorf("spec.tenancy.%s.selector: %w", []string{allowedNamespaces, trustedNamespaces}[i], err)
		}
	}
	return nil
}
