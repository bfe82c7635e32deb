package providerconfig

import (
	"cmp"
	"context"
	"slices"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/xpg-project/provider-postgresql/apis/cluster/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/apis/connection"
	namespaced "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

// typeNamespacePolicy says whether the reconcile policy of Namespaces is honoured.
const typeNamespacePolicy xpv2.ConditionType = "NamespacePolicy"

var levelMessages = map[policy.Level]string{
	policy.Off:        "the provider may not read Namespaces, so their reconcile policy is ignored; let it get, list and watch them",
	policy.Unreadable: "the provider cannot read Namespaces, so resources without their own reconcile policy are neither written nor deleted",
}

func (r *reconciler) setPolicyLevel(ctx context.Context, w requeue.Waiter, config connection.Config) {
	if _, ok := config.(*cluster.ProviderConfig); ok {
		return // Its resources have no Namespace.
	}
	level := r.Namespaces.Level(ctx, w, cmp.Or(config.GetNamespace(), metav1.NamespaceDefault))
	if level == policy.Unknown {
		return
	}
	status := corev1.ConditionFalse
	if level == policy.On {
		status = corev1.ConditionTrue
	}
	config.SetConditions(xpv2.Condition{
		Type: typeNamespacePolicy, Status: status, Reason: xpv2.ConditionReason(level), Message: levelMessages[level],
		ObservedGeneration: config.GetGeneration(), LastTransitionTime: metav1.Now(),
	})
}

// NamespacePolicyWasOn reads from the configs' status whether Namespaces were
// ever honoured. So a restart does not turn a lost right into one never had.
func NamespacePolicyWasOn(c client.Reader) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		var local namespaced.ProviderConfigList
		var shared namespaced.ClusterProviderConfigList
		if err := cmp.Or(c.List(ctx, &local), c.List(ctx, &shared)); err != nil {
			return false, err
		}
		on := func(s namespaced.ProviderConfigStatus) bool {
			level := policy.Level(s.GetCondition(typeNamespacePolicy).Reason)
			return level == policy.On || level == policy.Unreadable
		}
		return slices.ContainsFunc(local.Items, func(c namespaced.ProviderConfig) bool { return on(c.Status) }) ||
			slices.ContainsFunc(shared.Items, func(c namespaced.ClusterProviderConfig) bool { return on(c.Status) }), nil
	}
}
