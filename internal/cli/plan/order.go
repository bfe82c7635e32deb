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

// An index finds resources by the object that they stand for.
type index map[place]*item

type place struct{ instance, kind, database, name string }

func indexOf(items []*item, include func(*item) bool) index {
	all := index{}
	for _, it := range items {
		if want := it.intent.Want; want != nil && it.kind.NameField != "" && include(it) {
			all[place{it.intent.Instance, it.Kind, kind.Text(want, "database"), kind.Text(want, it.kind.NameField)}] = it
		}
	}
	return all
}

// find looks in the database of the resource that asks, and among the objects of the whole server.
func (x index) find(asker *item, kindName, name string) *item {
	if found := x[place{asker.intent.Instance, kindName, kind.Text(asker.intent.Want, "database"), name}]; found != nil {
		return found
	}
	return x[place{asker.intent.Instance, kindName, "", name}]
}

// namedBy returns the resources whose objects the spec of another names.
func (x index) namedBy(it *item) (all []*item) {
	if len(x) == 0 {
		return nil
	}
	add := func(kindName, name string) {
		if other := x.find(it, kindName, name); other != nil && other != it && !slices.Contains(all, other) {
			all = append(all, other)
		}
	}
	want := it.intent.Want
	for _, f := range it.kind.Fields {
		if f.Ref != nil {
			for _, name := range kind.Texts(want[f.Name]) {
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

// mayCreate reports whether the resource would make its object if the server lacked it.
func mayCreate(it *item) bool {
	policies := it.mg.GetManagementPolicies()
	return it.intent.Claimed != nil && (slices.Contains(policies, xpv2.ManagementActionAll) || slices.Contains(policies, xpv2.ManagementActionCreate))
}

// orderCreates finds what each change waits for, and takes back the refusals that a new object may end.
func orderCreates(items []*item) {
	made := indexOf(items, func(it *item) bool { return it.preview.Action == object.Create && it.preview.Refusal == nil })
	for _, it := range items {
		if meta.WasDeleted(it.mg) {
			continue
		}
		p := &it.preview
		_, named := errors.AsType[converge.MissingError](p.Refusal)
		lacks := fault.ReasonOf(p.Refusal) == fault.DependencyNotFound && !named
		if it.after = made.namedBy(it); lacks && it.kind == config.Grant {
			it.after = append(it.after, made.extensionsBeside(it)...)
		}
		inside := slices.ContainsFunc(it.after, func(other *item) bool { return other.kind != config.Role })
		if inside && (lacks || p.Refusal == nil && p.Action == "" && it.kind.Access) {
			*p = connector.Preview{Change: review.Wished(it.kind, it.intent.Want), Notes: []string{"its steps depend on what is there by then"}}
		}
	}
}

// extensionsBeside are those in the resource's database. Nothing tells which objects they bring.
func (x index) extensionsBeside(it *item) (all []*item) {
	for at, other := range x {
		if other.kind == config.Extension && at.instance == it.intent.Instance && at.database == kind.Text(it.intent.Want, "database") {
			all = append(all, other)
		}
	}
	slices.SortFunc(all, func(a, b *item) int { return strings.Compare(a.Label(), b.Label()) })
	return all
}

// orderDeletions refuses a resource that needs what the plan removes, and lets a deletion wait for those of what uses its object.
func orderDeletions(items []*item) {
	inUse := func(it *item) bool {
		return meta.WasDeleted(it.mg) && fault.ReasonOf(it.preview.Refusal) == fault.InUse
	}
	removed := indexOf(items, func(it *item) bool { return it.preview.Action == object.Delete || inUse(it) })
	// These take with them much that no resource names.
	sweeps := slices.ContainsFunc(items, func(it *item) bool {
		return it.preview.Action == object.Delete && (it.kind == config.Database || string(it.intent.Want["drop_cascade"]) == "true")
	})
	freed := map[*item]bool{}
	for _, it := range items {
		for _, other := range removed.namedBy(it) {
			if meta.WasDeleted(it.mg) {
				freed[other] = true
			} else if it.preview.Refusal == nil && it.intent.Claimed != nil {
				it.preview.Refusal = fault.DependencyNotFound.Errorf("it names the object of %s/%s, which this plan deletes", other.Kind, other.Name)
			}
		}
	}
	for _, it := range items {
		if p := &it.preview; inUse(it) && (sweeps || freed[it]) {
			p.Action, p.Notes, p.Refusal = object.Delete, append(p.Notes, "waits unless the other deletions end this: "+p.Refusal.Error()), nil
		}
	}
}
