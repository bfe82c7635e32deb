// Package patch reads the changes that a hook asks for, and makes them in a cluster.
package patch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/internal/hook/jq"
	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
)

// A Verb is what an Operation does.
type Verb string

// The verbs.
const (
	Create             Verb = "Create"
	CreateIfNotExists  Verb = "CreateIfNotExists"
	CreateOrUpdate     Verb = "CreateOrUpdate"
	Delete             Verb = "Delete"
	DeleteInBackground Verb = "DeleteInBackground"
	DeleteNonCascading Verb = "DeleteNonCascading"
	JQPatch            Verb = "JQPatch"
	MergePatch         Verb = "MergePatch"
	JSONPatch          Verb = "JSONPatch"
)

// An Operation is one document of a hook's patch file. After Parse, it names
// its target even if it creates one, and holds plain JSON where the hook wrote a string.
type Operation struct {
	Verb       Verb   `json:"operation"`
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`

	Object     json.RawMessage `json:"object,omitempty"`
	MergePatch json.RawMessage `json:"mergePatch,omitempty"`
	JSONPatch  json.RawMessage `json:"jsonPatch,omitempty"`
	JQFilter   string          `json:"jqFilter,omitempty"`

	Subresource         string `json:"subresource,omitempty"`
	IgnoreMissingObject bool   `json:"ignoreMissingObject,omitempty"`
	IgnoreHookError     bool   `json:"ignoreHookError,omitempty"`

	filter *jq.Filter
}

func (o Operation) String() string {
	return fmt.Sprintf("%s %s %s", o.Verb, o.Kind, strings.TrimPrefix(o.Namespace+"/"+o.Name, "/"))
}

// SurvivesFailure says whether the operation is made even if its hook fails.
func (o Operation) SurvivesFailure() bool { return o.IgnoreHookError && o.Subresource == "status" }

// Parse reads JSON objects or YAML documents. One that is invalid cancels all.
func Parse(text []byte) ([]Operation, error) {
	docs, err := manifest.Documents(text)
	if err != nil {
		return nil, err
	}
	var p manifest.Parser
	ops := make([]Operation, len(docs))
	for i, doc := range docs {
		if err := ops[i].parse(&p, doc); err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
	}
	return ops, nil
}

func (o *Operation) parse(p *manifest.Parser, doc []byte) error {
	doc, err := toJSON(p, doc)
	if err != nil {
		return err
	}
	if doc[0] != '{' {
		return errors.New("must be an object with the key operation")
	}
	if err := json.Unmarshal(doc, o); err != nil {
		return err
	}
	subresource := strings.TrimPrefix(o.Subresource, "/")
	o.Subresource = ""
	switch o.Verb {
	case Create, CreateIfNotExists, CreateOrUpdate:
		return o.completeObject(p)
	case Delete, DeleteInBackground, DeleteNonCascading:
	case JQPatch, MergePatch, JSONPatch:
		o.Subresource = subresource
		err = o.completePatch(p)
	default:
		return fmt.Errorf("operation: %q is none of Create, CreateIfNotExists, CreateOrUpdate, Delete, "+
			"DeleteInBackground, DeleteNonCascading, JQPatch, MergePatch and JSONPatch", o.Verb)
	}
	if o.Kind == "" || o.Name == "" {
		return errors.New("kind and name: are required")
	}
	return err
}

func (o *Operation) completeObject(p *manifest.Parser) error {
	var obj unstructured.Unstructured
	if err := unwrap(p, &o.Object, &obj.Object); err != nil {
		return fmt.Errorf("object: %w", err)
	}
	o.APIVersion, o.Kind, o.Namespace, o.Name = obj.GetAPIVersion(), obj.GetKind(), obj.GetNamespace(), obj.GetName()
	if o.APIVersion == "" || o.Kind == "" || cmp.Or(o.Name, obj.GetGenerateName()) == "" {
		return errors.New("object: needs apiVersion, kind and metadata.name")
	}
	return nil
}

func (o *Operation) completePatch(p *manifest.Parser) (err error) {
	switch o.Verb {
	case MergePatch:
		var fields map[string]json.RawMessage
		if err := unwrap(p, &o.MergePatch, &fields); err != nil {
			return fmt.Errorf("mergePatch: %w", err)
		}
	case JSONPatch:
		var steps []step
		if err := cmp.Or(unwrap(p, &o.JSONPatch, &steps), checkSteps(steps)); err != nil {
			return fmt.Errorf("jsonPatch: %w", err)
		}
	default:
		if o.JQFilter == "" {
			return errors.New("jqFilter: is required")
		}
		if o.filter, err = jq.Compile(o.JQFilter); err != nil {
			return fmt.Errorf("jqFilter: %w", err)
		}
	}
	return nil
}

type step struct {
	Op    string          `json:"op"`
	Path  *string         `json:"path"`
	From  *string         `json:"from"`
	Value json.RawMessage `json:"value"`
}

func checkSteps(steps []step) error {
	for i, s := range steps {
		writes, moves := slices.Contains([]string{"add", "replace", "test"}, s.Op), s.Op == "move" || s.Op == "copy"
		switch {
		case !writes && !moves && s.Op != "remove":
			return fmt.Errorf("step %d: op %q is none of add, remove, replace, move, copy and test", i+1, s.Op)
		case s.Path == nil:
			return fmt.Errorf("step %d: needs path", i+1)
		case writes && s.Value == nil:
			return fmt.Errorf("step %d: needs value", i+1)
		case moves && s.From == nil:
			return fmt.Errorf("step %d: needs from", i+1)
		}
	}
	return nil
}

// unwrap decodes a field that is inline or a string, and leaves it inline.
func unwrap[T any](p *manifest.Parser, field *json.RawMessage, into *T) (err error) {
	if slices.Contains([]string{"", "null", `""`, "{}", "[]"}, string(*field)) {
		return errors.New("is required, and cannot be empty")
	}
	var text string
	if json.Unmarshal(*field, &text) == nil {
		if *field, err = toJSON(p, []byte(text)); err != nil {
			return err
		}
	}
	if string(*field) == "null" {
		return errors.New("cannot be empty")
	}
	return json.Unmarshal(*field, into)
}

func toJSON(p *manifest.Parser, doc []byte) ([]byte, error) {
	value, err := p.Value(doc)
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
