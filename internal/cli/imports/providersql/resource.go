package providersql

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

const (
	clusterGroup    = "postgresql.sql.crossplane.io"
	namespacedGroup = "postgresql.sql.m.crossplane.io"
)

// An id tells a resource or a config from all others.
type id struct{ group, kind, namespace, name string }

func (i id) String() string { return path.Join(i.kind, i.namespace, i.name) }

// A resource is a managed resource or a config of provider-sql.
type resource struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		ForProvider        kind.Values      `json:"forProvider"`
		Config             draft.Reference  `json:"providerConfigRef"`
		ManagementPolicies []string         `json:"managementPolicies"`
		DeletionPolicy     string           `json:"deletionPolicy"`
		ConnectionSecret   *draft.Reference `json:"writeConnectionSecretToRef"`
		configSpec
	} `json:"spec"`

	// twins are the Ref and Selector fields, once resolve has taken them out of ForProvider.
	twins kind.Values
}

func (r *resource) id() id {
	return id{r.GroupVersionKind().Group, r.Kind, r.Metadata.Namespace, r.Metadata.Name}
}

func (r *resource) clusterScoped() bool { return r.id().group == clusterGroup }

func (r *resource) externalName() string {
	return cmp.Or(meta.GetExternalName(&r.Metadata), r.Metadata.Name)
}

// config fills in what the API server would.
func (r *resource) config() id {
	c := r.id()
	c.kind, c.name = draft.OwnConfigKind, cmp.Or(r.Spec.Config.Name, draft.DefaultConfig)
	if !r.clusterScoped() && r.Spec.Config.Kind != draft.OwnConfigKind {
		c.kind, c.namespace = draft.SharedConfigKind, ""
	}
	return c
}

// An input is sorted, so that its order changes nothing.
type input struct {
	resources []*resource
	configs   map[id]*resource
	byID      map[id]*resource
	// foreign counts the other objects by kind.
	foreign map[string]int
}

func sortOut(objects []*unstructured.Unstructured, namespace string) (input, error) {
	in := input{configs: map[id]*resource{}, byID: map[id]*resource{}, foreign: map[string]int{}}
	for _, u := range objects {
		gk := u.GroupVersionKind().GroupKind()
		isConfig := gk.Kind == draft.OwnConfigKind || gk.Kind == draft.SharedConfigKind
		if strings.HasSuffix(gk.Kind, "ProviderConfigUsage") {
			continue
		} else if gk.Group != clusterGroup && gk.Group != namespacedGroup || !isConfig && kinds[gk.Kind] == nil {
			in.foreign[gk.String()]++
			continue
		}
		r := &resource{}
		if err := decode(kind.Encode(u.Object), r, false); err != nil {
			return in, fmt.Errorf("%s %q: %w", gk.Kind, u.GetName(), err)
		}
		if r.Metadata.Namespace = cmp.Or(r.Metadata.Namespace, namespace); r.clusterScoped() || r.Kind == draft.SharedConfigKind {
			r.Metadata.Namespace = ""
		}
		switch {
		case r.Metadata.Name == "":
			return in, fmt.Errorf("a %s has no metadata.name", r.Kind)
		case in.byID[r.id()] != nil:
			return in, fmt.Errorf("%s is in the input twice", r.id())
		case isConfig:
			in.configs[r.id()] = r
		default:
			in.resources = append(in.resources, r)
		}
		in.byID[r.id()] = r
	}
	slices.SortFunc(in.resources, byID)
	return in, nil
}

func byID(a, b *resource) int {
	return cmp.Or(cmp.Compare(a.id().String(), b.id().String()), cmp.Compare(a.APIVersion, b.APIVersion))
}

// decode names the field that is wrong, and not the type that it is decoded into.
func decode[T any](raw []byte, into *T, strict bool) error {
	d := json.NewDecoder(bytes.NewReader(raw))
	if strict {
		d.DisallowUnknownFields()
	}
	err := d.Decode(into)
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", strings.Replace(e.Field, "configSpec.", "", 1), e.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// trackingLabel matches what would have Crossplane or a GitOps tool take a new resource for its own.
var trackingLabel = regexp.MustCompile(`^(crossplane\.io|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io)/|^app\.kubernetes\.io/(instance|managed-by)$`)

// draft has all but the values.
func (r *resource) draft() *draft.Draft {
	d := &draft.Draft{Kind: kinds[r.Kind], Values: kind.Values{}, Name: r.Metadata.Name}
	inherit(d, []*resource{r})
	return d
}

// inherit puts a draft where the first of its sources is, and lets it do no more than any of them.
func inherit(d *draft.Draft, sources []*resource) {
	first := sources[0]
	d.Place = draft.Place{Namespace: first.Metadata.Namespace, ClusterScoped: first.clusterScoped(), ProviderConfig: first.config().name, ProviderConfigKind: first.config().kind}
	d.Labels = maps.Clone(first.Metadata.Labels)
	maps.DeleteFunc(d.Labels, func(key, _ string) bool { return trackingLabel.MatchString(key) })
	var addresses []string
	for _, r := range sources {
		addresses = append(addresses, r.id().String())
		if p := r.policies(); p != nil && (d.Policies == nil || len(p) < len(d.Policies)) {
			d.Policies = p
		}
	}
	d.Address, d.About = names.Few(addresses), strings.Join(addresses, ", ")
	if slices.ContainsFunc(sources, func(r *resource) bool { return metav1.GetControllerOf(&r.Metadata) != nil }) {
		d.Note("another resource controls it; pause that one, and change its Composition before you resume it")
	}
	if slices.ContainsFunc(sources, func(r *resource) bool { return r.config() != first.config() || r.Metadata.Namespace != d.Namespace }) {
		d.Note("merged across namespaces or configs, as one resource must hold all that a role has on an object")
	}
	if slices.ContainsFunc(sources, func(r *resource) bool { return !slices.Equal(r.policies(), d.Policies) }) {
		d.Note("these have different policies, and the merged manifest gets the narrowest, %v; widen them, or the privileges of the others are no longer managed as they were", d.Policies)
	} else if slices.Equal(d.Policies, draft.OnlyObserves) {
		d.Note("it only observes, and so does its manifest; if you set that for the move, import the resources as they were before")
	}
}

// policies are nil for the default, under which deletionPolicy has a say.
func (r *resource) policies() []string {
	switch p := r.Spec.ManagementPolicies; {
	case p != nil && len(p) == 0:
		return draft.OnlyObserves // It is paused.
	case p != nil && !slices.Contains(p, "*"):
		return p
	case r.Spec.DeletionPolicy == "Orphan":
		return draft.NeverDeletes
	default:
		return nil
	}
}
