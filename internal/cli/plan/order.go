package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/review"
)

// offers are the resources that would make an object if the server lacked it.
type offers map[offer]*item

type offer struct{ instance, kind, database, name string }

func offersOf(items []*item) offers {
	all := offers{}
	for _, it := range items {
		policies := it.mg.GetManagementPolicies()
		creates := slices.Contains(policies, xpv2.ManagementActionAll) || slices.Contains(policies, xpv2.ManagementActionCreate)
		if want := it.intent.Want; creates && it.intent.Claimed != nil && it.kind.NameField != "" {
			all[offer{it.intent.Instance, it.Kind, kind.Text(want, "database"), kind.Text(want, it.kind.NameField)}] = it
		}
	}
	return all
}

// find looks in the database of the resource that asks, and among the objects of the whole server.
func (o offers) find(asker *item, kindName, name string) *item {
	if found := o[offer{asker.intent.Instance, kindName, kind.Text(asker.intent.Want, "database"), name}]; found != nil {
		return found
	}
	return o[offer{asker.intent.Instance, kindName, "", name}]
}

// order finds what each change waits for, and takes back the refusals that another change in the plan would end.
func order(items []*item, o offers) {
	deletions := 0
	for _, it := range items {
		if it.after = o.awaited(it); meta.WasDeleted(it.mg) {
			deletions++
		}
	}
	for _, it := range items {
		p := &it.preview
		_, named := errors.AsType[converge.MissingError](p.Refusal)
		inside := slices.ContainsFunc(it.after, func(other *item) bool { return other.kind != config.Role })
		switch reason := fault.ReasonOf(p.Refusal); {
		case inside && !named && (reason == fault.DependencyNotFound || p.Refusal == nil && p.Action == "" && it.kind.Access):
			*p = connector.Preview{Change: review.Wished(it.kind, it.intent.Want), Notes: []string{"its steps depend on what is there by then"}}
		case reason == fault.InUse && meta.WasDeleted(it.mg) && deletions > 1:
			p.Action, p.Notes, p.Refusal = object.Delete, append(p.Notes, "waits unless the other deletions end this: "+p.Refusal.Error()), nil
		}
	}
}

// awaited are the resources that are about to make an object which this one names.
func (o offers) awaited(it *item) (all []*item) {
	add := func(kindName, name string) {
		if other := o.find(it, kindName, name); other != nil && other != it && other.preview.Action == object.Create && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	want := it.intent.Want
	for _, f := range it.kind.Fields {
		for _, name := range kind.Texts(want[f.Name]) {
			if f.Ref != nil {
				add(f.Ref.Kind, name)
			}
		}
	}
	// A Grant and a SecurityLabel name their objects by a type.
	target := map[string]string{
		"function": "Function", "routine": "Function", "foreign_server": "ForeignServer", "role": "Role", "database": "Database", "schema": "Schema",
	}[kind.Text(want, "object_type")]
	for _, name := range append(kind.Texts(want["objects"]), kind.Texts(want["object_name"])...) {
		name, _, _ = strings.Cut(name, "(")
		add(target, name)
	}
	return all
}
