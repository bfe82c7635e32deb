package connector

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/ownership"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// together is how long the deletions of one commit may take to catch up with each other.
const together = 5 * time.Second

// observeDeleted works from the claim, so a deletion needs neither a valid
// spec nor the Secrets that the spec names.
func (e *external) observeDeleted(ctx context.Context, outcome *Outcome) (managed.ExternalObservation, error) {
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
		if len(e.task.Earlier) > 0 {
			e.task.JustDeleted = time.Since(e.mg.GetDeletionTimestamp().Time) < together
			return doDelete, e.recordDisturbed(ctx)
		}
	}
	e.report.Gone = e.leavesNothing()
	return doRelease, nil
}

// recordDisturbed saves what the deletion will change for a moment, before it starts.
func (e *external) recordDisturbed(ctx context.Context) error {
	before, err := e.Engine.Disturbed(ctx, e.task)
	if err != nil || len(before) == 0 {
		return err
	}
	// An earlier attempt may have been cut short, so what it found still counts.
	maps.Copy(before, e.claim.Restore)
	e.claim.Restore, e.task.Restore = before, before
	return e.save(ctx)
}

// restore undoes what a deletion that was called off may have left changed. A
// server that is out of reach must not hold the resource, so that gives only a warning.
func (e *external) restore(ctx context.Context) error {
	err := e.prepareDeletion(ctx)
	if err == nil {
		err = e.Engine.Restore(ctx, e.task)
	}
	if reason := fault.ReasonOf(err); err == nil || reason == fault.Blocked || reason == fault.ServerBusy {
		return err
	}
	e.report.warn("NotRestored", "The deletion that was called off may have left this %s changed, which had %s before: %s", e.Kind.Name, kind.Encode(e.claim.Restore), err)
	return nil
}

// leavesNothing reports whether all that was claimed is gone, on a former server too.
func (e *external) leavesNothing() bool { return !e.claim.held() && e.claim.Former == nil }

// deletionOptions are the spec's kind.OnDelete fields, unchecked.
func (e *external) deletionOptions() (kind.Values, error) {
	forProvider, options, err := blocks(e.mg)
	if err != nil {
		return nil, err
	}
	maps.Copy(options, forProvider)
	maps.DeleteFunc(options, func(name string, _ json.RawMessage) bool {
		f, _ := e.Kind.Field(name)
		return !f.Has(kind.OnDelete)
	})
	// Nobody can set the option on a login that was made for another resource, and its sessions could still drop data.
	if e.Kind.Login && e.keepsData && meta.WasDeleted(e.mg) && e.mg.GetAnnotations()[AnnotationWrittenFor] != "" {
		options[kind.EndSessions] = kind.Encode(true)
	}
	return options, nil
}

func (e *external) serverChanged() error {
	return fault.ServerChanged.Errorf("the object is on %s, but the config now reaches another server; point it back", e.claim.Address)
}

// prepareDeletion leaves the objects to remove in the task.
func (e *external) prepareDeletion(ctx context.Context) error {
	options, err := e.deletionOptions()
	if err != nil {
		return err
	}
	return e.connect(ctx, func(s *postgres.Session) error {
		claim := e.claim.on(e.task.Server)
		if !claim.held() {
			return e.serverChanged()
		}
		records := claim.Objects
		claim.Restore, e.task.Restore = e.claim.Restore, e.claim.Restore
		if e.claim = claim; !e.Kind.Access {
			records = records[len(records)-1:] // They all name one object.
		}
		for _, record := range records {
			if err := e.decideDeletion(ctx, s, record, options); err != nil {
				return err
			}
		}
		return nil
	})
}

// decideDeletion adds a claimed object to those to remove, if that is the verdict.
func (e *external) decideDeletion(ctx context.Context, s *postgres.Session, record, options kind.Values) error {
	v := maps.Clone(record)
	maps.Copy(v, options)
	v, err := e.Kind.Validate(v)
	if err != nil {
		// If the record is sound, an option is to blame.
		_, damage := e.claimed(record)
		return cmp.Or(damage, err)
	}
	own, err := e.task.Owns(ctx, s, converge.Identity(e.Kind, v))
	var better *rival
	if own && err == nil {
		better, err = e.betterClaim(ctx, record)
	}
	if err != nil {
		return err
	}
	switch ownership.DecideDeletion(ownership.Leaving{
		Foreign: !own, Reserved: e.Kind.Rules.Reserved(s, v), Rival: better.fact(),
		Shares: e.Kind.Access && e.claim.Yields == "",
	}) {
	case ownership.Drop:
		e.task.Earlier = append(e.task.Earlier, v)
	case ownership.Protected:
		return e.protected(v)
	case ownership.Conflict:
		return better.conflict()
	}
	return nil
}
