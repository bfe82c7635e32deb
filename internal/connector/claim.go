package connector

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/ownership"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

// The annotations that the connector reads.
const (
	AnnotationAdopt    = converge.AnnotationAdopt
	AnnotationRecreate = converge.AnnotationRecreate
	AnnotationClaim    = "postgresql.crossplane.io/claim"
)

// An Origin is how a resource came by its object.
type Origin string

// The origins.
const (
	Created Origin = "created"
	Adopted Origin = "adopted"
)

// A Claim says what a resource answers for. It is saved before any write, and
// in an annotation, because a restored backup has no status.
type Claim struct {
	// Holder is the resource itself, so a copy under another name claims nothing.
	Holder string `json:"holder,omitempty"`
	// Address and SystemID identify the server. Either may change alone: one
	// in a failover, the other in a major upgrade. A clone shares its
	// SystemID, so that counts only through the same Config.
	Address  string `json:"address,omitempty"`
	SystemID string `json:"systemID,omitempty"`
	Config   string `json:"config,omitempty"`
	Origin   Origin `json:"origin,omitempty"`
	// Creating marks a first write that a later pass could not finish as a
	// mere update.
	Creating bool `json:"creating,omitempty"`
	// Objects has the Key and Remembered fields of each spec that may have
	// left something on the server, the current one last.
	Objects []kind.Values `json:"objects,omitempty"`
	// Seen has what the spec leaves out and a repair must put back, as it was last seen.
	Seen kind.Values `json:"seen,omitempty"`
	// Restore has what a deletion changes for a moment, as it was before.
	Restore kind.Values `json:"restore,omitempty"`
	// Due is when the passing of time next calls for a pass. It stays until that pass has done its work.
	Due time.Time `json:"due,omitzero"`
	// Cutoff is as in object.Clock.
	Cutoff time.Time `json:"cutoff,omitzero"`
	// Agreed is the value of AnnotationRecreate that has been used up.
	Agreed string `json:"agreed,omitempty"`
	// Yields is the Holder of an older claim that was found on the same server.
	Yields string `json:"yields,omitempty"`
	// Secret is the connection Secret, as namespace/name.
	Secret string `json:"secret,omitempty"`
	// Former is the claim on the server that was reached before this one, so
	// that a wrong config can be corrected.
	Former *Claim `json:"former,omitempty"`
}

func holder(o metav1.Object, k *kind.Kind) string {
	return path.Join(k.Name, o.GetNamespace(), o.GetName())
}

// ClaimOf returns a resource's claim, which is empty unless it is its own.
func ClaimOf(o metav1.Object, k *kind.Kind) Claim {
	var c Claim
	if json.Unmarshal([]byte(o.GetAnnotations()[AnnotationClaim]), &c) != nil || c.Holder != holder(o, k) {
		return Claim{Holder: holder(o, k)}
	}
	return c
}

// Keys are those of all that the claim covers.
func (c Claim) Keys(k *kind.Kind) []string { return object.Keys(c.covers(k)) }

func (c Claim) covers(k *kind.Kind) (covers []object.Cover) {
	for _, o := range c.Objects {
		covers = append(covers, object.Of(k).Covers(o)...)
	}
	return covers
}

func (c Claim) overlaps(k *kind.Kind, covers []object.Cover) bool {
	return object.Overlap(c.covers(k), covers)
}

// at is the claim without the access that has ended by then.
func (c Claim) at(k *kind.Kind, now time.Time) Claim {
	var left []kind.Values
	for _, o := range c.Objects {
		if o = k.At(o, now); o != nil {
			left = append(left, o)
		}
	}
	c.Objects = left
	return c
}

func (c Claim) clock(now time.Time) object.Clock {
	return object.Clock{Now: now, Due: !c.Due.IsZero() && !now.Before(c.Due), Cutoff: c.Cutoff}
}

func (c Claim) held() bool { return len(c.Objects) > 0 }

func (c Claim) state() ownership.Claim {
	switch {
	case !c.held():
		return ownership.Unclaimed
	case c.Creating:
		return ownership.Unfinished
	default:
		return ownership.Claimed
	}
}

func (c Claim) isOn(at converge.Server) bool {
	if c.Address == at.Destination() {
		return true
	}
	// The config may have had the login's suffix in its user name.
	return c.Config == at.Source && (c.Address == at.Address() || at.SystemID != "" && c.SystemID == at.SystemID)
}

// on returns the claim that applies on a server. What was made on another
// gives no right to anything there.
func (c Claim) on(at converge.Server) Claim {
	if c.isOn(at) {
		return c
	}
	next, former := Claim{}, c.Former
	if former != nil && former.isOn(at) {
		next, former = *former, nil
	}
	if c.held() {
		former = &Claim{Address: c.Address, SystemID: c.SystemID, Config: c.Config, Origin: c.Origin, Creating: c.Creating, Objects: c.Objects}
	}
	next.Holder, next.Secret, next.Seen, next.Agreed, next.Former = c.Holder, c.Secret, c.Seen, c.Agreed, former
	return next
}

// back returns to the claim on the former server, once nothing is left on this one.
func (c Claim) back() Claim {
	if c.Former == nil {
		return c
	}
	former := *c.Former
	former.Holder, former.Secret, former.Seen, former.Agreed = c.Holder, c.Secret, c.Seen, c.Agreed
	return former
}

// earlier returns the claimed objects other than record.
func (c Claim) earlier(record kind.Values) []kind.Values {
	current := kind.Encode(record)
	return slices.DeleteFunc(slices.Clone(c.Objects), func(o kind.Values) bool { return bytes.Equal(kind.Encode(o), current) })
}

// seen returns Seen, unless that is of another object than the record's.
func (c Claim) seen(k *kind.Kind, record kind.Values) kind.Values {
	if c.held() && k.KeyOf(c.Objects[len(c.Objects)-1]) != k.KeyOf(record) {
		return nil
	}
	return c.Seen
}

func (c Claim) writeTo(o metav1.Object) {
	if c.Origin == "" && c.Secret == "" && c.Former == nil {
		meta.RemoveAnnotations(o, AnnotationClaim)
		return
	}
	meta.AddAnnotations(o, map[string]string{AnnotationClaim: string(kind.Encode(c))})
}
