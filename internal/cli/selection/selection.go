// Package selection reads the objects that a command line names, from the cluster or from files.
package selection

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"

	"github.com/spf13/cobra"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// A Selection is the flags that, with TYPE and NAME, choose a command's objects.
type Selection struct {
	Cluster       *cluster.Client
	AllNamespaces bool
	Selector      string
	Files         []string
}

// AddFlags adds --all-namespaces and --selector to a command.
func (s *Selection) AddFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&s.Selector, "selector", "l", "", "Label selector, such as team=billing")
}

// AddFileFlag adds --filename, for a command that also works with no cluster.
func (s *Selection) AddFileFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&s.Files, "filename", "f", nil, "Read the objects from this file, or - for standard input, and use no cluster")
}

// Offline reports whether the objects come from files.
func (s *Selection) Offline() bool { return len(s.Files) > 0 }

// Labels parses --selector.
func (s *Selection) Labels() (labels.Selector, error) {
	selector, err := labels.Parse(s.Selector)
	if err != nil {
		return nil, fmt.Errorf("cannot read --selector %q: %w", s.Selector, err)
	}
	return selector, nil
}

// Objects reads what args or the files name. A selector may match nothing.
func (s *Selection) Objects(stdin io.Reader, args []string) ([]*unstructured.Unstructured, error) {
	selector, err := s.Labels()
	if err != nil {
		return nil, err
	}
	switch {
	case s.Offline() && len(args) > 0:
		return nil, fmt.Errorf("got both -f and %q; name the objects in one way", args[0])
	case s.Offline():
		return s.fromFiles(stdin, selector)
	case len(args) == 0:
		return nil, errors.New("name the objects as TYPE NAME or TYPE/NAME, such as pgrole/reports, or pass -f FILE")
	}
	return s.FromCluster(args)
}

func (s *Selection) fromFiles(stdin io.Reader, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, path := range s.Files {
		objects, err := ReadManifest(stdin, path)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	// The bundled scripts match any kind in our groups, and would judge a misspelt one.
	for _, obj := range all {
		if gk := obj.GroupVersionKind().GroupKind(); cluster.Ours(gk.Group) && !slices.Contains(customizations.Kinds(), gk) {
			output.Warn(s.Cluster.Warnings, fmt.Sprintf("%s has no kind %q; check its spelling", gk.Group, gk.Kind))
		}
	}
	return slices.DeleteFunc(all, func(obj *unstructured.Unstructured) bool { return !selector.Matches(labels.Set(obj.GetLabels())) }), nil
}

// ErrEmpty is in the error for a file without objects.
var ErrEmpty = errors.New("has no objects")

// ReadManifest returns the objects in a file, or on stdin if the path is "-".
func ReadManifest(stdin io.Reader, path string) ([]*unstructured.Unstructured, error) {
	name, r := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, r = path, file
	}
	objects, err := manifest.Decode(r)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s %w", name, ErrEmpty)
	}
	return objects, nil
}

// FromCluster gets the objects that args name, as kubectl get would.
func (s *Selection) FromCluster(args []string) ([]*unstructured.Unstructured, error) {
	kinds, err := s.Cluster.Kinds()
	if err != nil {
		return nil, err
	}
	namespace, err := s.Cluster.Namespace()
	if err != nil {
		return nil, err
	}
	infos, err := resource.NewBuilder(s.Cluster.Flags).Unstructured().
		NamespaceParam(namespace).DefaultNamespace().AllNamespaces(s.AllNamespaces).
		LabelSelectorParam(s.Selector).ResourceTypeOrNameArgs(true, cluster.PreferOurs(kinds, args)...).
		RequestChunksOf(500).Flatten().Do().Infos()
	if err != nil {
		return nil, explainLookup(err, namespace)
	}
	var objects []*unstructured.Unstructured
	for _, info := range infos {
		if obj, ok := info.Object.(*unstructured.Unstructured); ok {
			objects = append(objects, obj)
		}
	}
	return objects, nil
}

// explainLookup tells a wrong name from a cluster that failed or refused.
func explainLookup(err error, namespace string) error {
	// An aggregate hides its errors from errors.As.
	if aggregate, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		err = errors.Join(aggregate.Errors()...)
	}
	if _, ok := errors.AsType[*url.Error](err); ok {
		return exit.ClusterError(err)
	}
	status, ok := errors.AsType[*kerrors.StatusError](err)
	if !ok {
		return err
	}
	if !kerrors.IsNotFound(err) {
		return exit.ClusterError(err)
	}
	if d := status.ErrStatus.Details; d != nil && d.Group == cluster.NamespacedGroup && d.Kind != "clusterproviderconfigs" {
		return fmt.Errorf("%w in namespace %s; pass -n, or for a cluster-scoped one write %s.%s/%s", err, namespace, d.Kind, cluster.ClusterGroup, d.Name)
	}
	return err
}

// SpanNamespaces reports whether the objects are in more than one namespace.
func SpanNamespaces(objects []*unstructured.Unstructured) bool {
	return slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return obj.GetNamespace() != objects[0].GetNamespace() })
}
