package login

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// ErrUndecided is in the denial by a selector that gave no answer.
var ErrUndecided = errors.New("cannot evaluate")

// Tenants finds the standing of a namespace with a config.
type Tenants struct {
	// Labels reads those of a Namespace.
	Labels func(ctx context.Context, w requeue.Waiter, namespace string) (map[string]string, error)
}

// For fails if the namespace may not use the config.
func (r Tenants) For(ctx context.Context, w requeue.Waiter, namespace string, config connection.Config) (tenancy.Tenant, error) {
	shared, ok := config.(connection.Shared)
	if !ok {
		return tenancy.Tenant{Namespace: namespace}, nil
	}
	rules := shared.Tenancy()
	t := tenancy.Tenant{
		Namespace: namespace, Shared: true, Confined: true, Config: shared.GetName(),
		AllowedKinds: rules.AllowedKinds, AllowedExtensions: rules.AllowedExtensions, AllowedSettings: rules.AllowedSettings,
	}
	if rules.AllowedNamespaces != nil {
		if ok, err := r.among(ctx, w, t, tenancy.AllowedNamespaces, rules.AllowedNamespaces); err != nil {
			return t, err
		} else if !ok {
			return t, fault.Forbidden.Errorf("spec.providerConfigRef: namespace %q may not use this config; %s", namespace, t.Remedy("it", tenancy.AllowedNamespaces))
		}
	}
	// If trust cannot be told, that is an error too. Treating a trusted namespace as
	// confined would close its new databases, and leave behind what it is deleting.
	trusted, err := r.among(ctx, w, t, tenancy.TrustedNamespaces, rules.TrustedNamespaces)
	t.Confined = !trusted
	return t, err
}

func (r Tenants) among(ctx context.Context, w requeue.Waiter, t tenancy.Tenant, setting string, set *connection.Namespaces) (bool, error) {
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
		return false, fault.Forbidden.Errorf("spec.providerConfigRef: %w spec.tenancy.%s.selector of ClusterProviderConfig %q: %w", ErrUndecided, setting, t.Config, err)
	}
	return selector.Matches(have), nil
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
			return fault.InvalidProviderConfig.Errorf("spec.tenancy.%s.selector: %w", []string{tenancy.AllowedNamespaces, tenancy.TrustedNamespaces}[i], err)
		}
	}
	return nil
}
