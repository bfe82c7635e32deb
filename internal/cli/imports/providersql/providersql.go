// Package providersql turns the PostgreSQL resources of crossplane-contrib/provider-sql
// into manifests that adopt their objects. It needs neither a cluster nor a server.
package providersql

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
)

// Convert reads manifests, or the output of kubectl get. Namespace is for the namespaced ones that have none.
func Convert(text []byte, namespace string) (draft.Result, error) {
	objects, err := manifest.Decode(bytes.NewReader(text))
	if err != nil {
		return draft.Result{}, err
	}
	in, err := sortOut(objects, namespace)
	if err != nil {
		return draft.Result{}, err
	}
	if len(in.resources)+len(in.configs) == 0 {
		return draft.Result{}, errors.New("the input has no resource of " + clusterGroup + " or " + namespacedGroup)
	}

	var drafts []*draft.Draft
	servers := map[string][]*resource{}
	for _, r := range in.resources {
		servers[in.serverOf(r)] = append(servers[in.serverOf(r)], r)
	}
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		drafts = append(drafts, in.convert(servers[server])...)
	}
	result := draft.Collect(drafts)
	in.addConfigs(&result)
	for _, name := range slices.Sorted(maps.Keys(in.foreign)) {
		result.Notes = append(result.Notes, draft.Note{About: []string{name}, Text: fmt.Sprintf("%d left out: this provider has no such kind", in.foreign[name])})
	}
	result.Caveat = "deleting a resource of provider-sql drops its object and its connection Secret; follow the order in docs/provider-sql.md"
	return result, nil
}

// convert takes the resources of one server.
func (in input) convert(resources []*resource) (drafts []*draft.Draft) {
	merged := newMerger()
	for _, r := range resources {
		d := r.draft()
		err := in.resolve(r)
		switch {
		case r.Metadata.DeletionTimestamp != nil:
			d.Refusal = errors.New("it is being deleted")
		case r.Kind == "Grant" || r.Kind == "DefaultPrivileges":
			if err == nil {
				err = merged.add(r, in.configs[r.config()])
			}
			if err == nil {
				continue
			}
			d.Refusal = fmt.Errorf("%w; a Grant for the same role and object would revoke what this one gave", err)
		default:
			if d.Refusal = cmp.Or(err, r.carry(d)); d.Refusal == nil {
				merged.closePublicSchema(r)
			}
		}
		drafts = append(drafts, d)
	}
	drafts = append(drafts, merged.drafts()...)
	for _, d := range drafts {
		d.Check("the resource")
	}
	draft.RefuseRivals(drafts)
	return drafts
}
