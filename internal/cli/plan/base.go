package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	corev1 "k8s.io/api/core/v1"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// loadPresent fills the store with what there is now. Without a cluster, that is the former manifests, as if they had been applied.
func (p *planner) loadPresent(ctx context.Context, wanted, former []source) error {
	if p.api != nil {
		return p.loadLive(ctx, slices.Concat(wanted, former))
	}
	for _, s := range slices.Concat(wanted, former) {
		meta.RemoveAnnotations(s.resource, connector.AnnotationClaim)
	}
	items, err := p.apply(ctx, former)
	if err != nil {
		return err
	}
	if err := p.claim(ctx, items); err != nil {
		return err
	}
	for _, it := range items {
		if it.intent.Want == nil {
			p.warn(fmt.Sprintf("What %s/%s of %s stood for is not known: %s.", it.Kind, it.Name, it.file, it.preview.Refusal))
		}
		// Unlike a cluster, the files resolve each reference afresh, and keep no annotation that was taken out.
		mg := p.store.find(it.mg)
		part(mg, "Spec").Set(part(it.resource, "Spec"))
		meta.AddAnnotations(mg, map[string]string{corev1.LastAppliedConfigAnnotation: string(kind.Encode(it.resource))})
		mg.ClearObservation()
	}
	return nil
}

// noteDropped finds the fields that an edit takes out. An adopted object keeps those as they are, but the former
// manifest cannot have adopted one without the annotation.
func noteDropped(items []*item, former []source) {
	before := map[output.Reference]connector.Resource{}
	for _, s := range former {
		before[s.Reference] = s.resource
	}
	for _, it := range items {
		was := before[it.Reference]
		if was == nil || was.GetAnnotations()[connector.AnnotationAdopt] == "true" {
			continue
		}
		had, _ := was.GetParameters() // They were decoded from JSON.
		has, _ := it.mg.GetParameters()
		for name, value := range had {
			if value != nil && has[name] == nil {
				it.dropped = append(it.dropped, name)
			}
		}
	}
}
