package managed

import (
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/xpg-project/provider-postgresql/internal/controller/health"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// Crossplane counts the updates of a composite's parts, and after a burst of about 50 it
// ignores most of them for five minutes. A new part needs two: its claim, and the status that
// says Ready. So for its first moments, it leaves out any status that only says "not yet".
const (
	labelComposite = "crossplane.io/composite"
	silence        = 10 * time.Second
)

// unreportedPart reports whether o is a part of a composite, and has had no status yet.
func unreportedPart(o health.Object) bool {
	return o.GetLabels()[labelComposite] != "" && o.GetCondition(xpv2.TypeSynced).Reason == "" && !meta.WasDeleted(o) && !meta.IsPaused(o)
}

// Silence is how much longer a resource, as it is stored, may keep to itself that it is not Ready yet.
func Silence(o health.Object, now time.Time) time.Duration {
	age := now.Sub(o.GetCreationTimestamp().Time)
	// Our clock may be behind the API server's.
	if !unreportedPart(o) || age.Abs() >= silence {
		return 0
	}
	return silence - age
}

// onlyWaits reports whether the pass has no more to say than that it waits.
func (p *pass) onlyWaits() bool {
	reason := fault.ReasonOf(p.report.Err)
	return p.report.Finished == nil && (p.report.Running != "" || reason == fault.DependencyNotFound || reason == fault.WaitingForReference)
}

// Sooner is the shorter of two waits, of which 0 means for ever.
func Sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
