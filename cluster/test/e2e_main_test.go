//go:build e2e

package test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/node"
	"github.com/xpg-project/provider-postgresql/cluster/xpkg"
)

// Under this tag Crossplane installs the provider, and a stand-in node runs
// its pod. Only the tests named TestE2E... work then.
var (
	standIn      *node.Node
	registryHost string
)

func init() { runTests, patience = withCrossplane, 3*time.Minute }

func withCrossplane(m *testing.M) (code int, err error) {
	ctx := context.Background()
	if local, err = stack.StartBare(ctx, io.Discard); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	registryHost = server.Listener.Addr().String()

	crossplane, err := local.StartCrossplane(ctx)
	if err != nil {
		return 0, err
	}
	if _, err = local.StartControllerManager("deployment", "replicaset", "statefulset", "job", "disruption", "garbagecollector",
		"namespace", "serviceaccount", "root-ca-cert-publisher", "clusterrole-aggregation"); err != nil {
		return 0, err
	}
	if standIn, err = node.Start(ctx, node.Options{Config: local.Config, Dir: filepath.Join(local.Dir, "node")}); err != nil {
		return 0, err
	}
	defer standIn.Stop()
	if code = m.Run(); code != 0 {
		fmt.Println("Crossplane's log ends with:\n" + crossplane.Tail(10))
	}
	return code, nil
}

// platform is a fixture without a server, for what is cluster-wide.
func platform(t *testing.T) *fixture {
	return &fixture{T: t, ns: stack.CrossplaneNamespace, created: &objects{}}
}

func (f *fixture) push(path string, img v1.Image, err error) string {
	f.Helper()
	f.must(err)
	// It goes through a file, as with make package and make push.
	file := filepath.Join(f.TempDir(), "it.xpkg")
	f.must(xpkg.Write(file, img))
	img, err = xpkg.Read(file)
	f.must(err)
	f.must(xpkg.Push(f.Context(), img, registryHost+"/"+path))
	return registryHost + "/" + path
}

func (f *fixture) pushProvider(version string) string {
	f.Helper()
	img, err := xpkg.Provider{Root: local.Root, Version: version}.Build(f.Context())
	return f.push("platform/provider-postgresql:"+version, img, err)
}

// install applies objects, once their kinds are served.
func (f *fixture) install(objects ...object) {
	f.Helper()
	for _, u := range objects {
		f.eventually(func() string {
			err := local.Client.Apply(f.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("test"), client.ForceOwnership)
			if meta.IsNoMatchError(err) {
				return err.Error()
			}
			f.must(err)
			return ""
		})
	}
}

// installManifest is cluster/install.yaml. Pods here share the host's network,
// so the provider is told to listen on just its pod's address.
func (f *fixture) installManifest(oldNew ...string) []object {
	f.Helper()
	return f.read("cluster/install.yaml", append(oldNew, "registry.example.com", registryHost,
		"- --health-probe-bind-address=:8081\n", `- --health-probe-bind-address=$(POD_IP):8081
                - --metrics-bind-address=$(POD_IP):8082
                - --webhook-bind-address=$(POD_IP):9443
              env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
`)...)
}

func (f *fixture) healthy(u object) {
	f.Helper()
	f.await(u, "Installed and Healthy", func() bool {
		return current(u, "Installed").Status == "True" && current(u, "Healthy").Status == "True" && field(u, "status.currentIdentifier") == field(u, "spec.package")
	})
}

func (f *fixture) activate(patterns string) {
	f.Helper()
	f.install(f.manifest("ManagedResourceActivationPolicy", "postgresql",
		"{apiVersion: apiextensions.crossplane.io/v1alpha1, metadata: {namespace: null}, spec: {activate: ["+patterns+"]}}"))
}

// providerPod waits until there is just one, which leads and has the text in its spec.
func (f *fixture) providerPod(text string) (pod corev1.Pod) {
	f.Helper()
	f.eventually(func() string {
		pods := &corev1.PodList{}
		f.must(local.Client.List(f.Context(), pods, client.InNamespace(stack.CrossplaneNamespace)))
		if len(pods.Items) != 1 {
			return fmt.Sprint(len(pods.Items), " pods")
		}
		pod = pods.Items[0]
		if log := providerLog(pod); !strings.Contains(pod.Spec.String(), text) || !strings.Contains(strings.ToLower(log), "acquired lease") {
			return fmt.Sprintf("the pod does not lead with %q: %v\n%s", text, pod.Status, log)
		}
		return ""
	})
	return pod
}

func providerLog(pod corev1.Pod) string { return standIn.Log(pod.Namespace, pod.Name) }

func (f *fixture) list(apiVersion, kind string, opts ...client.ListOption) []unstructured.Unstructured {
	f.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	f.must(local.Client.List(f.Context(), list, opts...))
	return list.Items
}

// installAppDatabase installs the Configuration, and points its Function at
// the real one. That runs outside a pod, as nothing here resolves a Service's name.
func (f *fixture) installAppDatabase() {
	f.Helper()
	img, err := xpkg.Configuration(filepath.Join(local.Root, "examples", "appdatabase", "package"))
	f.push("platform/configuration-appdatabase:v0.1.0", img, err)
	img, err = xpkg.Metadata([]byte("apiVersion: meta.pkg.crossplane.io/v1\nkind: Function\nmetadata: {name: function-go-templating}\n"))
	f.push("crossplane-contrib/function-go-templating:v0.13.3", img, err)
	packages := f.read("examples/appdatabase/install.yaml", "registry.example.com", registryHost)
	f.install(packages...)

	root := f.secret("crossplane-root-ca")
	ca, err := tls.X509KeyPair([]byte(root["tls.crt"]), []byte(root["tls.key"]))
	f.must(err)
	pair := f.issue("function", &keyPair{cert: ca.Leaf, key: ca.PrivateKey})
	address, err := local.StartFunction(f.Context(), map[string][]byte{"tls.crt": pair.crt, "tls.key": pair.pem, "ca.crt": []byte(root["tls.crt"])})
	f.must(err)
	f.eventually(func() string {
		revisions := f.list("pkg.crossplane.io/v1", "FunctionRevision")
		if len(revisions) == 0 {
			return "no FunctionRevision: " + describe(f.get(packages[0]))
		}
		f.must(local.Client.Status().Patch(f.Context(), &revisions[0], client.RawPatch(types.MergePatchType, f.json("status: {endpoint: '"+address+"'}"))))
		return ""
	})
	f.healthy(packages[1])
}
