package main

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

	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// A selection is the flags that, with TYPE and NAME, choose a command's objects.
type selection struct {
	cluster       *cluster
	allNamespaces bool
	selector      string
	files         []string
}

func (s *selection) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "Label selector, such as team=billing")
}

func (s *selection) addFileFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "Read the objects from this file, or - for standard input, and use no cluster")
}

func (s *selection) offline() bool { return len(s.files) > 0 }

func (s *selection) labels() (labels.Selector, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("cannot read --selector %q: %w", s.selector, err)
	}
	return selector, nil
}

// objects reads what args or the files name. A selector may match nothing.
func (s *selection) objects(stdin io.Reader, args []string) ([]*unstructured.Unstructured, error) {
	selector, err := s.labels()
	if err != nil {
		return nil, err
	}
	switch {
	case s.offline() && len(args) > 0:
		return nil, fmt.Errorf("got both -f and %q; name the objects in one way", args[0])
	case s.offline():
		return s.fromFiles(stdin, selector)
	case len(args) == 0:
		return nil, errors.New("name the objects as TYPE NAME or TYPE/NAME, such as pgrole/reports, or pass -f FILE")
	}
	return s.fromCluster(args)
}

func (s *selection) fromFiles(stdin io.Reader, selector labels.Selector) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, path := range s.files {
		objects, err := readManifest(stdin, path)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	// The bundled scripts match any kind in our groups, and would judge a misspelt one.
	for _, obj := range all {
		if gk := obj.GroupVersionKind().GroupKind(); ours(gk.Group) && !slices.Contains(customizations.Kinds(), gk) {
			warn(s.cluster.warnings, fmt.Sprintf("%s has no kind %q; check its spelling", gk.Group, gk.Kind))
		}
	}
	return slices.DeleteFunc(all, func(obj *unstructured.Unstructured) bool { return !selector.Matches(labels.Set(obj.GetLabels())) }), nil
}

func readManifest(stdin io.Reader, path string) ([]*unstructured.Unstructured, error) {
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
		return nil, fmt.Errorf("%s has no objects", name)
	}
	return objects, nil
}

func (s *selection) fromCluster(args []string) ([]*unstructured.Unstructured, error) {
	kinds, err := s.cluster.kinds()
	if err != nil {
		return nil, err
	}
	namespace, err := s.cluster.namespace()
	if err != nil {
		return nil, err
	}
	infos, err := resource.NewBuilder(s.cluster.flags).Unstructured().
		NamespaceParam(namespace).DefaultNamespace().AllNamespaces(s.allNamespaces).
		LabelSelectorParam(s.selector).ResourceTypeOrNameArgs(true, preferOurs(kinds, args)...).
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
		return clusterError{err}
	}
	status, ok := errors.AsType[*kerrors.StatusError](err)
	if !ok {
		return err
	}
	if !kerrors.IsNotFound(err) {
		return clusterError{err}
	}
	if d := status.ErrStatus.Details; d != nil && d.Group == namespacedGroup && d.Kind != "clusterproviderconfigs" {
		return fmt.Errorf("%w in namespace %s; pass -n, or for a cluster-scoped one write %s.%s/%s", err, namespace, d.Kind, clusterGroup, d.Name)
	}
	return err
}
