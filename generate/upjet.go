// Package generate turns the kinds in config/ into types, controllers, CRDs and
// the field reference.
package generate

import (
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"

	upjet "github.com/crossplane/upjet/v2/pkg/config"
	"github.com/crossplane/upjet/v2/pkg/pipeline/templates"
	"github.com/crossplane/upjet/v2/pkg/registry"
	"github.com/crossplane/upjet/v2/pkg/types/name"
	"github.com/hashicorp/terraform-plugin-sdk/v2/helper/schema"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

const module = "github.com/xpg-project/provider-postgresql"

// The API groups.
const (
	ClusterGroup    = "postgresql.crossplane.io"
	NamespacedGroup = "postgresql.m.crossplane.io"
)

var (
	//go:embed templates/controller.go.tmpl
	controllerTemplate string
	//go:embed templates/setup.go.tmpl
	setupTemplate string
	//go:embed templates/terraformed.go.tmpl
	terraformedExtras string
)

// Provider is Upjet's configuration for one API group, given the Terraform
// provider's schema as JSON.
func Provider(providerSchema []byte, group string) (*upjet.Provider, error) {
	return providerOf(config.Kinds, providerSchema, group)
}

func providerOf(kinds []*kind.Kind, providerSchema []byte, group string) (*upjet.Provider, error) {
	var include []string
	for _, k := range kinds {
		if k.Resource != "" {
			include = append(include, "^"+regexp.QuoteMeta(k.Resource)+"$")
		}
	}
	p := upjet.NewProvider(providerSchema, "postgresql", module, nil,
		upjet.WithRootGroup(group),
		upjet.WithIncludeList(include),
		upjet.WithBasePackages(upjet.BasePackages{}),
		upjet.WithControllerTemplate(controllerTemplate),
		upjet.WithSetupAggregatorTemplate(setupTemplate),
		upjet.WithTerraformedTemplate(templates.TerraformedTemplate+terraformedExtras),
	)
	for _, k := range kinds {
		r, ok := p.Resources[k.Resource]
		if k.Resource == "" {
			// Upjet needs a resource type, so make up one that no provider has.
			r = upjet.DefaultResource("own_"+k.Plural, &schema.Resource{}, nil, nil)
			p.Resources[r.Name] = r
		} else if !ok {
			return nil, fmt.Errorf("%s: the Terraform provider has no resource %s", k.Name, k.Resource)
		}
		if err := configure(r, k); err != nil {
			return nil, fmt.Errorf("%s: %w", k.Name, err)
		}
	}
	return p, nil
}

func configure(r *upjet.Resource, k *kind.Kind) (err error) {
	r.ShortGroup, r.Kind, r.Path = "", k.Name, k.Plural
	r.MetaResource = &registry.Resource{Description: k.Doc}
	r.ExternalName.OmittedFields = nil
	if k.NameField != "" {
		r.ExternalName.IdentifierFields = []string{k.NameField}
	}
	for _, f := range k.Fields {
		addReference(r, f.Name, f.Ref)
		for _, inner := range f.Fields {
			addReference(r, f.Name+"."+inner.Name, inner.Ref)
		}
		if f.Type == kind.Objects {
			nameItems(r, name.NewFromSnake(f.Name).Camel)
		}
	}
	r.TerraformResource.Schema, err = expose(r.TerraformResource.Schema, k.AllFields(), true)
	return err
}

func addReference(r *upjet.Resource, path string, to *kind.Target) {
	if to == nil {
		return
	}
	r.References[path] = upjet.Reference{
		Type: to.Kind, // TerraformName cannot name a kind in the same package.
		// The status has the name only once the object exists.
		Extractor: fmt.Sprintf("github.com/crossplane/upjet/v2/pkg/resource.ExtractParamPath(%q,true)", to.NameField),
	}
}

// nameItems puts the kind's name before those of the Go types of a list's items.
// Otherwise a list called "schema" could take SchemaParameters from the kind Schema.
func nameItems(r *upjet.Resource, field string) {
	if field == r.Kind {
		return // The kind has taken the short names, so Upjet adds the prefix itself.
	}
	for _, suffix := range []string{"Parameters", "InitParameters", "Observation"} {
		r.OverrideFieldNames[field+suffix] = r.Kind + field + suffix //nolint:staticcheck // Upjet has no other way to name a type.
	}
}

// expose returns the schema of just the given fields.
func expose(terraform map[string]*schema.Schema, fields []kind.Field, top bool) (map[string]*schema.Schema, error) {
	out := map[string]*schema.Schema{}
	for _, f := range fields {
		s, known := terraform[f.Name]
		if err := checkField(f, known, top); err != nil {
			return nil, fmt.Errorf("field %s %w", f.Name, err)
		}
		if !known {
			s = added(f.Type)
		}
		s.Description, s.Sensitive = f.Doc, f.Has(kind.Secret)
		if top || !known {
			// Admission rules demand the required ones, with their references in mind.
			s.Required, s.Optional, s.Computed = false, !f.Has(kind.Status), f.Has(kind.Status)
		}
		switch s.Type {
		case schema.TypeFloat:
			s.Type = schema.TypeInt // Terraform's schema has only "number".
		case schema.TypeList, schema.TypeSet:
			// Without omitempty, an empty list differs from one that is left out.
			s.Description += "\n+upjet:crd:field:TFTag=" + f.Name
		default:
		}
		if block, ok := s.Elem.(*schema.Resource); ok {
			var err error
			if block.Schema, err = expose(block.Schema, f.Fields, false); err != nil {
				return nil, fmt.Errorf("in %s: %w", f.Name, err)
			}
		}
		out[f.Name] = s
	}
	return out, nil
}

// checkField refuses a declaration that the generated code would not honour.
func checkField(f kind.Field, inTerraform, top bool) error {
	switch {
	case inTerraform == (f.Type != 0):
		return errors.New("needs a Type if, and only if, Terraform lacks it")
	case !inTerraform && (f.Type == kind.Objects) != (len(f.Fields) > 0):
		return errors.New("needs Fields if, and only if, its Type is Objects")
	case !top && (f.Type == kind.Objects || f.Has(kind.Secret|kind.Status)):
		return errors.New("is in a list's items, so it cannot be Objects, Secret or Status")
	case !f.Has(kind.Immutable) && slices.ContainsFunc(f.Fields, func(inner kind.Field) bool { return inner.Has(kind.Immutable) }):
		return errors.New("must be Immutable, as a field of its items is")
	}
	return nil
}

func added(t kind.Type) *schema.Schema {
	return map[kind.Type]*schema.Schema{
		kind.String:  {Type: schema.TypeString},
		kind.Bool:    {Type: schema.TypeBool},
		kind.Int:     {Type: schema.TypeInt},
		kind.Map:     {Type: schema.TypeMap, Elem: &schema.Schema{Type: schema.TypeString}},
		kind.List:    {Type: schema.TypeList, Elem: &schema.Schema{Type: schema.TypeString}},
		kind.Objects: {Type: schema.TypeList, Elem: &schema.Resource{}},
	}[t]
}
