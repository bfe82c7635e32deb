package scripts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/lua"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// Overrides is the flags that say where scripts other than the bundled ones are.
type Overrides struct {
	dir, configMap, providerNamespace string
}

func (o *Overrides) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.dir, "scripts", "", "Take overrides from this folder, in Argo CD's layout")
	cmd.Flags().StringVar(&o.configMap, "config-map", "", "Take overrides from the ConfigMap in this file")
	cmd.Flags().StringVar(&o.providerNamespace, "provider-namespace", "crossplane-system", "Namespace of the ConfigMap "+customizations.ConfigMap)
	completion.Flag(cmd, "scripts", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

// Given reports whether the caller brought scripts.
func (o *Overrides) Given() bool { return o.dir != "" || o.configMap != "" }

// Engine loads the scripts. The caller closes its Worker.
func (o *Overrides) Engine(ctx context.Context, s *selection.Selection, streams genericiooptions.IOStreams) (lua.Engine, error) {
	var scripts *lua.Scripts
	var err error
	switch {
	case o.dir != "" && o.configMap != "":
		err = errors.New("pass --scripts or --config-map, not both")
	case o.dir != "":
		scripts, err = scriptsInFolder(o.dir)
	case o.configMap != "":
		scripts, err = scriptsInFile(streams.In, o.configMap)
	case !s.Offline():
		scripts, err = o.scriptsInCluster(ctx, s.Cluster, streams.ErrOut)
	}
	if err != nil {
		return lua.Engine{}, err
	}
	return lua.Engine{Overrides: scripts, Bundled: customizations.Scripts(), Worker: lua.NewWorker()}, nil
}

// warnIfUnused catches a folder that is one level off, which would otherwise
// pass the bundled scripts' result off as the overrides'.
func (o *Overrides) warnIfUnused(w io.Writer, engine lua.Engine, objects []*unstructured.Unstructured) {
	covered := func(obj *unstructured.Unstructured) bool {
		return engine.Overrides.Covers(obj.GroupVersionKind().GroupKind())
	}
	if source := cmp.Or(o.dir, o.configMap); source != "" && len(objects) > 0 && !slices.ContainsFunc(objects, covered) {
		output.Warn(w, fmt.Sprintf("%s has no script for %s", source, objects[0].GroupVersionKind().GroupKind()))
	}
}

// RequireFolder fails unless dir is a folder.
func RequireFolder(dir string) error {
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder", dir)
	}
	return err
}

func scriptsInFolder(dir string) (*lua.Scripts, error) {
	if err := RequireFolder(dir); err != nil {
		return nil, err
	}
	scripts, err := lua.FromFS(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("cannot load the scripts in %s: %w", dir, err)
	}
	return scripts, nil
}

func scriptsInFile(stdin io.Reader, path string) (*lua.Scripts, error) {
	objects, err := selection.ReadManifest(stdin, path)
	if err != nil {
		return nil, err
	}
	if len(objects) != 1 || objects[0].GetKind() != "ConfigMap" {
		return nil, fmt.Errorf("%s must hold one ConfigMap and nothing else", path)
	}
	scripts, err := scriptsIn(objects[0])
	if err != nil {
		return nil, fmt.Errorf("cannot load the scripts in %s: %w", path, err)
	}
	return scripts, nil
}

// scriptsInCluster only warns of a broken ConfigMap, which must not keep
// anyone from pausing a resource. Most tenants may not read it at all.
func (o *Overrides) scriptsInCluster(ctx context.Context, c *cluster.Client, warnings io.Writer) (*lua.Scripts, error) {
	client, err := c.Dynamic()
	if err != nil {
		return nil, err
	}
	configMap, err := client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).
		Namespace(o.providerNamespace).Get(ctx, customizations.ConfigMap, metav1.GetOptions{})
	if kerrors.IsNotFound(err) || kerrors.IsForbidden(err) {
		return nil, nil
	}
	name := o.providerNamespace + "/" + customizations.ConfigMap
	if err != nil {
		return nil, exit.ClusterError(fmt.Errorf("cannot get ConfigMap %s: %w", name, err))
	}
	scripts, err := scriptsIn(configMap)
	if err != nil {
		output.Warn(warnings, fmt.Sprintf("using only the bundled scripts, as ConfigMap %s is broken: %v", name, err))
		return nil, nil
	}
	return scripts, nil
}

func scriptsIn(configMap *unstructured.Unstructured) (*lua.Scripts, error) {
	data, _, err := unstructured.NestedNullCoercingStringMap(configMap.Object, "data")
	if err != nil {
		return nil, err
	}
	return lua.FromConfigMap(data)
}
