// Package manifest reads Kubernetes objects from files, whatever editor or shell wrote them.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

// Decode returns the objects in YAML or JSON, with each List replaced by its
// items. Whole numbers are int64.
func Decode(r io.Reader) ([]*unstructured.Unstructured, error) {
	docs, err := Read(r)
	if err != nil {
		return nil, err
	}
	var p Parser
	var all []*unstructured.Unstructured
	for i, doc := range docs {
		value, err := p.Value(doc)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		objs, err := Objects(value)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		all = append(all, objs...)
	}
	return all, nil
}

// Value parses one document into the types that unstructured objects hold.
func (p *Parser) Value(doc []byte) (any, error) {
	doc, err := p.toJSON(doc)
	if err != nil {
		return nil, err
	}
	var value any
	if err := kjson.Unmarshal(doc, &value); err != nil {
		return nil, err
	}
	return wholeNumbers(value), nil
}

// Unmarshal parses one document into a type with JSON tags. Unlike Value, it
// takes a number for a string where the type has one.
func (p *Parser) Unmarshal(doc []byte, into any) error {
	if err := p.admitYAML(doc); err != nil {
		return err
	}
	return yaml.Unmarshal(doc, into)
}

func (p *Parser) toJSON(doc []byte) ([]byte, error) {
	// The YAML parser rejects some JSON, such as escaped surrogate pairs.
	if json.Valid(doc) {
		return doc, p.admitJSON(doc)
	}
	if err := p.admitYAML(doc); err != nil {
		return nil, err
	}
	if err := checkSingle(doc); err != nil {
		return nil, err
	}
	doc, err := yaml.YAMLToJSON(doc)
	if err == nil {
		_, err = bounded.JSONValues(doc) // Only now is its depth known.
	}
	return doc, err
}

// checkSingle refuses a broken stream of JSON. As YAML it is its first object, and the rest would be lost.
func checkSingle(doc []byte) error {
	if d := goyaml.NewDecoder(bytes.NewReader(doc)); d.Decode(new(any)) == nil {
		if err := d.Decode(new(any)); !errors.Is(err, io.EOF) {
			return errors.Join(errors.New("what follows its first value is neither JSON nor set off by ---"), err)
		}
	}
	return nil
}

// wholeNumbers makes JSON's 1.0 and 1e3 integers, as they are when read as YAML.
func wholeNumbers(value any) any {
	switch v := value.(type) {
	case float64:
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return int64(v)
		}
	case []any:
		for i := range v {
			v[i] = wholeNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = wholeNumbers(v[key])
		}
	}
	return value
}

// Objects returns the object that a parsed document is, or the items if it is a List.
func Objects(value any) ([]*unstructured.Unstructured, error) {
	if value == nil {
		return nil, nil
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("not a Kubernetes object: want a map with apiVersion and kind")
	}
	obj := &unstructured.Unstructured{Object: fields}
	if obj.GetKind() == "" {
		return nil, errors.New("not a Kubernetes object: it has no kind")
	}
	itemKind, named := strings.CutSuffix(obj.GetKind(), "List")
	items, listed := fields["items"].([]any)
	if !named || !listed && itemKind != "" {
		return []*unstructured.Unstructured{obj}, nil
	}

	var all []*unstructured.Unstructured
	for i, item := range items {
		// The API server leaves the type out of the items of a built-in list.
		if m, ok := item.(map[string]any); ok && m["kind"] == nil {
			m["apiVersion"], m["kind"] = obj.GetAPIVersion(), itemKind
		}
		objs, err := Objects(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		all = append(all, objs...)
	}
	return all, nil
}
