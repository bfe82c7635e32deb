package object

import (
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Ending is embedded in an object whose whole spec can have an end. From then on, the engine
// keeps the object removed by PlanDelete, so neither Read nor Plan needs to look at the time.
type Ending struct {
	Until   string `json:"until,omitempty" sql:"-"`
	Expired bool   `json:"expired,omitempty" sql:"-"`
}

// A Clock is what a pass knows of the time. Read and Plan use no other, so that plans stay pure.
type Clock struct {
	// Now is when the pass began.
	Now time.Time
	// Due is set if a deadline has come since the server last matched the spec.
	Due bool
	// Cutoff is that of an earlier Plan that may not have been finished.
	Cutoff time.Time
}

// Passed reports whether the time in a kind.Deadline field has come.
func (c Clock) Passed(deadline string) bool { return kind.Passed(deadline, c.Now) }
