package connector

import (
	"context"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DueAt is when the passing of time next calls for a pass over a resource. It is zero for never.
func DueAt(o metav1.Object) time.Time {
	var c struct{ Due time.Time }
	_ = json.Unmarshal([]byte(o.GetAnnotations()[AnnotationClaim]), &c) // Without a claim, nothing is due.
	return c.Due
}

// wakeHeirs lets those take over that have waited for access to expire.
func (e *external) wakeHeirs() {
	if e.task.Due {
		for _, key := range e.claim.Keys(e.Kind) {
			e.Waiters.Fire(ClaimKey(key), "")
		}
	}
}

// saveCutoff stores what a write that is cut short would leave the next one to guess.
func (e *external) saveCutoff(ctx context.Context) error {
	cutoff, err := e.Engine.Cutoff(ctx, e.task)
	if err != nil || !cutoff.After(e.claim.Cutoff) {
		return err
	}
	e.claim.Cutoff, e.task.Cutoff = cutoff, cutoff
	return e.save(ctx)
}
