package connector

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// observeDeleted works from the claim, so a deletion needs neither a valid
// spec nor the Secrets that the spec names.
func (e *external) observeDeleted(ctx context.Context, outcome *terraform.Outcome) (managed.ExternalObservation, error) {
	if err := e.note(ctx, outcome); err != nil {
		return doNothing, err
	}
	if outcome != nil && outcome.Action == terraform.Destroy && outcome.Err != nil {
		return doNothing, outcome.Err
	}
	if e.claim.held() {
		if err := e.prepareDeletion(ctx); err != nil {
			return doNothing, err
		}
		if len(e.driver.earlier) > 0 {
			return doDelete, nil
		}
	}
	e.report.Gone = e.leavesNothing()
	return doRelease, nil
}

// leavesNothing reports whether all that was claimed is gone, on a former server too.
func (e *external) leavesNothing() bool { return !e.claim.held() && e.claim.Former == nil }

// prepareDeletion leaves the objects to remove in the driver.
func (e *external) prepareDeletion(ctx context.Context) error {
	params, err := given(e.mg.GetParameters())
	if err != nil {
		return err
	}
	options, err := given(e.mg.GetInitParameters())
	if err != nil {
		return err
	}
	maps.Copy(options, params)
	maps.DeleteFunc(options, func(name string, _ json.RawMessage) bool {
		f, _ := e.Kind.Field(name)
		return !f.Has(kind.OnDelete)
	})

	e.driver = &driver{Shared: e.Shared, waiter: e.pass.Waiter(), kind: e.Kind}
	err = e.connect(ctx, func(s *postgres.Session, at server) error {
		claim := e.claim.on(at)
		if !claim.held() {
			return fault.ServerChanged.Errorf("the object is on %s, but the config now reaches another server; point it back", e.claim.Address)
		}
		records := claim.Objects
		if e.claim = claim; !e.Kind.Access {
			records = records[len(records)-1:] // They all name one object.
		}
		for _, record := range records {
			if err := e.doom(ctx, s, record, options); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		e.configure()
	}
	return err
}

// doom adds a claimed object to those to remove, unless it is someone else's.
func (e *external) doom(ctx context.Context, s *postgres.Session, record, options kind.Values) error {
	object := maps.Clone(record)
	maps.Copy(object, options)
	object, err := e.claimed(object)
	if err != nil {
		return err
	}
	if own, err := e.driver.confineUndo(ctx, s, identity(e.Kind, object)); !own || err != nil {
		return err
	}
	if err := e.checkReserved(s, object); err != nil {
		return err
	}
	// What another resource has a better claim to is left alone. Where that is
	// unsure, neither dropping it nor leaving it could be undone.
	switch r, err := e.betterClaim(ctx, record); {
	case err != nil:
		return err
	case r == nil:
		e.driver.earlier = append(e.driver.earlier, object)
	case !r.sure:
		return r.conflict()
	}
	return nil
}
