// Command stock reconciles Roles with Upjet's own Connector and the Terraform
// CLI, wired as Upjet's controller template does. It is the benchmark's
// baseline, and is not shipped.
package main

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kong"
	xpcontroller "github.com/crossplane/crossplane-runtime/v2/pkg/controller"
	"github.com/crossplane/crossplane-runtime/v2/pkg/event"
	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"github.com/crossplane/crossplane-runtime/v2/pkg/ratelimiter"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	upjetconfig "github.com/crossplane/upjet/v2/pkg/config"
	"github.com/crossplane/upjet/v2/pkg/controller"
	"github.com/crossplane/upjet/v2/pkg/controller/handler"
	"github.com/crossplane/upjet/v2/pkg/terraform"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/generate"
)

// The defaults are those of Upjet's provider template.
type flags struct {
	Poll                   time.Duration `default:"10m"`
	MaxReconcileRate       int           `default:"10"`
	Schema                 string        `required:"" type:"existingfile"`
	MetricsBindAddress     string
	HealthProbeBindAddress string
	TerraformProviderPath  string `help:"Unused: the CLI finds the plugin in its mirror."`
}

func main() {
	var f flags
	kong.Parse(&f).FatalIfErrorf(run(f))
}

func run(f flags) error {
	ctrl.SetLogger(zap.New())
	schema, err := os.ReadFile(f.Schema)
	if err != nil {
		return err
	}
	provider, err := generate.Provider(schema, generate.NamespacedGroup)
	if err != nil {
		return err
	}
	role := provider.Resources["postgresql_role"]
	mgr, err := ctrl.NewManager(ratelimiter.LimitRESTConfig(ctrl.GetConfigOrDie(), f.MaxReconcileRate), ctrl.Options{
		Metrics: metrics.Options{BindAddress: f.MetricsBindAddress}, HealthProbeBindAddress: f.HealthProbeBindAddress,
	})
	if err != nil {
		return err
	}
	if err := errors.Join(v1alpha1.AddToScheme(mgr.GetScheme()), mgr.AddReadyzCheck("ping", healthz.Ping), addController(mgr, f, role)); err != nil {
		return err
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

func addController(mgr ctrl.Manager, f flags, role *upjetconfig.Resource) error {
	const name = "role"
	log, of := logging.NewLogrLogger(mgr.GetLogger()), resource.ManagedKind(v1alpha1.Role_GroupVersionKind)
	store, events := terraform.NewWorkspaceStore(log), handler.NewEventHandler(handler.WithLogger(log))
	r := managed.NewReconciler(mgr, of,
		managed.WithExternalConnector(controller.NewConnector(mgr.GetClient(), store, setup, role,
			controller.WithLogger(log), controller.WithConnectorEventHandler(events),
			controller.WithCallbackProvider(controller.NewAPICallbacks(mgr, of, controller.WithEventHandler(events))))),
		managed.WithLogger(log),
		managed.WithRecorder(event.NewAPIRecorder(mgr.GetEventRecorderFor(name))),
		managed.WithFinalizer(terraform.NewWorkspaceFinalizer(store, resource.NewAPIFinalizer(mgr.GetClient(), managed.FinalizerName))),
		managed.WithTimeout(3*time.Minute),
		managed.WithPollInterval(f.Poll),
		managed.WithManagementPolicies(),
	)
	return ctrl.NewControllerManagedBy(mgr).
		Named(name).
		WithOptions(xpcontroller.Options{MaxConcurrentReconciles: f.MaxReconcileRate}.ForControllerRuntime()).
		WithEventFilter(resource.DesiredStateChanged()).
		Watches(&v1alpha1.Role{}, events).
		Complete(ratelimiter.NewReconciler(name, r, ratelimiter.NewGlobal(f.MaxReconcileRate)))
}

func setup(ctx context.Context, kube client.Client, mg resource.Managed) (terraform.Setup, error) {
	role, config, secret := mg.(*v1alpha1.Role), &v1alpha1.ProviderConfig{}, &corev1.Secret{}
	if err := kube.Get(ctx, client.ObjectKey{Namespace: role.Namespace, Name: role.Spec.ProviderConfigReference.Name}, config); err != nil {
		return terraform.Setup{}, err
	}
	if err := errors.Join(
		resource.NewProviderConfigUsageTracker(kube, &v1alpha1.ProviderConfigUsage{}).Track(ctx, role),
		kube.Get(ctx, client.ObjectKey{Namespace: role.Namespace, Name: config.Spec.Credentials.SecretRef.Name}, secret),
	); err != nil {
		return terraform.Setup{}, err
	}
	port, err := strconv.Atoi(string(secret.Data["port"]))
	return terraform.Setup{
		Version:     tools.TerraformVersion,
		Requirement: terraform.ProviderRequirement{Source: "hashicorp/postgresql", Version: tools.ProviderVersion},
		Configuration: terraform.ProviderConfiguration{
			"host": string(secret.Data["host"]), "port": port, "sslmode": config.Spec.SSLMode,
			"username": string(secret.Data["username"]), "password": string(secret.Data["password"]),
		},
	}, err
}
