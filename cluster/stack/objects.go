package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Decode reads the objects of a YAML stream.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for d := yaml.NewYAMLToJSONDecoder(r); ; {
		u := &unstructured.Unstructured{}
		switch err := d.Decode(u); {
		case errors.Is(err, io.EOF):
			return objects, nil
		case err != nil:
			return nil, fmt.Errorf("cannot read a manifest: %w", err)
		case len(u.Object) > 0:
			objects = append(objects, u)
		}
	}
}

// CreateExamples creates the objects of the files under examples/ that match a pattern.
func (s *Stack) CreateExamples(ctx context.Context, namespace, pattern string) (created []*unstructured.Unstructured, err error) {
	files, _ := filepath.Glob(filepath.Join(s.Root, "examples", pattern))
	if len(files) == 0 {
		return nil, fmt.Errorf("no example matches %s", pattern)
	}
	for _, file := range files {
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		objects, err := Decode(f)
		if err := errors.Join(err, f.Close()); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		for _, u := range objects {
			u.SetNamespace(namespace)
			if err := s.Client.Create(ctx, u, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
		created = append(created, objects...)
	}
	return created, nil
}

// CreateSecret creates a Secret.
func (s *Stack) CreateSecret(ctx context.Context, namespace, name string, data map[string]string) error {
	return s.Client.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: data})
}

// Condition returns an object's condition of that type, which is empty if it has none.
func Condition(u *unstructured.Unstructured, typ string) metav1.Condition {
	conditions, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	for _, item := range conditions {
		var c metav1.Condition
		if m, ok := item.(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(m, &c) == nil && c.Type == typ {
			return c
		}
	}
	return metav1.Condition{}
}

// Ready reports whether an object's Ready condition is true for its current generation.
func Ready(u *unstructured.Unstructured) bool {
	c := Condition(u, "Ready")
	return c.Status == metav1.ConditionTrue && c.ObservedGeneration == u.GetGeneration()
}
