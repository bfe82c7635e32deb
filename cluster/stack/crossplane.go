package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// CrossplaneNamespace holds Crossplane's Secrets and the providers' pods.
const CrossplaneNamespace = "crossplane-system"

const (
	rootCASecret = "crossplane-root-ca"
	clientSecret = "crossplane-tls-client"
	// providerRole lists what providers may ask for beyond the usual: nothing.
	providerRole = "crossplane:allowed-provider-permissions"
)

// StartCrossplane runs Crossplane and its RBAC manager as local processes with
// the admin's rights. No kind is activated, and functions run outside of pods.
func (s *Stack) StartCrossplane(ctx context.Context, metricsPort int) (*Process, error) {
	s.say("Building and starting Crossplane")
	binary, err := tools.Crossplane.Build(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.initCrossplane(ctx, binary); err != nil {
		return nil, err
	}
	certs, cache := s.path("crossplane-certs"), s.path("xpkg-cache")
	if err := errors.Join(os.Mkdir(cache, 0o700), s.writeSecret(ctx, clientSecret, certs)); err != nil {
		return nil, err
	}
	if _, err := s.run(s.withKubeconfig(command(binary, "rbac", "start", "--provider-clusterrole", providerRole)), syscall.SIGKILL); err != nil {
		return nil, err
	}
	return s.run(s.withKubeconfig(command(binary, "core", "start", "--enable-webhooks=false", fmt.Sprint("--metrics-port=", metricsPort), "--health-probe-port=0",
		"--package-runtime", "Provider=Deployment;Function=External", "--xpkg-cache-dir", cache, "--tls-client-certs-dir", certs,
	)), syscall.SIGKILL)
}

func (s *Stack) withKubeconfig(cmd *exec.Cmd) *exec.Cmd {
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.Dir}
	return cmd
}

func (s *Stack) initCrossplane(ctx context.Context, binary string) error {
	source, err := tools.Crossplane.Source(ctx)
	if err != nil {
		return err
	}
	for _, o := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: CrossplaneNamespace}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: CrossplaneNamespace, Name: "crossplane"}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: providerRole}},
	} {
		if err := s.Client.Create(ctx, o); err != nil {
			return err
		}
	}
	// A first run can lose a race with its own CRDs.
	var out []byte
	for range 5 {
		out, err = s.withKubeconfig(exec.CommandContext(ctx, binary, "core", "init", "--enable-webhooks=false",
			"--cr-ds-path", filepath.Join(source, "cluster", "crds"), "--tlsca-secret-name", rootCASecret,
			"--tls-server-secret-name", "crossplane-tls-server", "--tls-client-secret-name", clientSecret)).CombinedOutput()
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("cannot initialise Crossplane: %w\n%s", err, out)
}

func (s *Stack) writeSecret(ctx context.Context, name, dir string) error {
	secret := &corev1.Secret{}
	if err := s.Client.Get(ctx, client.ObjectKey{Namespace: CrossplaneNamespace, Name: name}, secret); err != nil {
		return err
	}
	return writeFiles(dir, secret.Data)
}

func writeFiles(dir string, files map[string][]byte) error {
	err := os.MkdirAll(dir, 0o700)
	for name, data := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return err
}

// StartFunction runs function-go-templating with the given tls.crt, tls.key
// and ca.crt, and returns its address.
func (s *Stack) StartFunction(ctx context.Context, certs map[string][]byte) (string, error) {
	binary, err := tools.Templating.Build(ctx)
	if err != nil {
		return "", err
	}
	port, err := FreePort(ctx)
	if err := errors.Join(err, writeFiles(s.path("function-certs"), certs)); err != nil {
		return "", err
	}
	_, err = s.run(command(binary, "--address", address(port), "--tls-certs-dir", s.path("function-certs")), syscall.SIGKILL)
	return address(port), err
}
