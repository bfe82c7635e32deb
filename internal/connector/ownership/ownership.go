// Package ownership decides what a resource may do about its object. Each
// decision is a pure function from facts to a verdict.
package ownership

// May is what a resource's policies allow it to do to its object.
type May struct{ Create, Update, Delete bool }

// Any is false for a resource that only observes. That one claims nothing, and has no rivals.
func (m May) Any() bool { return m.Create || m.Update || m.Delete }

// A Claim is the state of a resource's claim on the server that it now reaches.
type Claim int

// The states of a claim.
const (
	Unclaimed Claim = iota
	Claimed
	// Unfinished is a claim whose first write may have been cut short.
	Unfinished
)

// A Rival says whether another resource has a better claim to the object.
type Rival int

// The answers.
const (
	NoRival Rival = iota
	// SureRival is known to be on the same server.
	SureRival
	// UnsureRival is on this server or on a clone of it, and cannot be reached to tell which.
	UnsureRival
)

// Facts are all that the decision about a live resource rests on.
type Facts struct {
	May   May
	Claim Claim
	Rival Rival
	// Access marks a kind that holds no data, and so needs no adoption.
	Access bool
	// Adopt is set if the resource asks to take over an existing object.
	Adopt bool

	// Irreplaceable is set if a new object could not stand in for a lost one, and nobody has agreed to it.
	Irreplaceable bool

	Exists bool
	// Differs is set if a write would change an existing object, or take back earlier access.
	Differs bool
	// Blocked is set if that write, or the create, is bound to fail.
	Blocked bool
}

// Creating reports whether the next write counts as the object's first, in
// which initProvider applies. It does not depend on what the server has.
func (f Facts) Creating() bool {
	return f.May.Create && (f.Claim == Unfinished || f.Access && f.Claim == Unclaimed)
}

// A Verdict is what to do.
type Verdict string

// The verdicts. Those from Settle on take or renew the claim.
const (
	// Conflict leaves the object to a rival.
	Conflict Verdict = "Conflict"
	// AlreadyExists leaves alone an object that the resource did not create.
	AlreadyExists Verdict = "AlreadyExists"
	// NotFound reports an absent object that the resource may not create.
	NotFound Verdict = "NotFound"
	// Lost reports an object that has vanished, and waits for a person.
	Lost Verdict = "Lost"
	// Wait reports what blocks the write.
	Wait Verdict = "Wait"
	// Observe reports the object, and leaves the claim as it is.
	Observe Verdict = "Observe"

	// Settle reports the object, and claims just what the spec describes.
	Settle Verdict = "Settle"
	// Create makes the object.
	Create Verdict = "Create"
	// Resume is the first write to an object that exists already.
	Resume Verdict = "Resume"
	// Update changes the object.
	Update Verdict = "Update"
)

// Decide says what a resource that is not being deleted should do.
func Decide(f Facts) Verdict {
	switch {
	case f.May.Any() && f.Rival != NoRival:
		return Conflict
	case !f.Exists && !f.May.Create:
		return NotFound
	case !f.Exists && f.Irreplaceable && f.Claim == Claimed:
		return Lost
	case !f.Exists && f.Blocked:
		return Wait
	case !f.Exists:
		return Create
	case !f.May.Any():
		return Observe
	case f.Claim == Unclaimed && !f.Access && !f.Adopt:
		return AlreadyExists
	default:
		return decideOwn(f)
	}
}

// decideOwn is for an object that exists, and is or may become the resource's.
func decideOwn(f Facts) Verdict {
	writes := f.May.Update || f.Creating()
	switch {
	case !writes && f.Claim != Unclaimed:
		return Observe // The claim must go on listing what an earlier spec left behind.
	case !writes || !f.Differs:
		return Settle
	case f.Blocked:
		return Wait
	case f.Creating():
		return Resume
	default:
		return Update
	}
}

// Leaving are the facts about one object that a deleted resource claims.
type Leaving struct {
	// Foreign is set if the object is not, or no longer, the namespace's own.
	Foreign bool
	// Reserved is set if it belongs to the system or the admin.
	Reserved bool
	// Shares is set if the resource has given access, of which a rival may declare just a part.
	Shares bool
	Rival  Rival
}

// The verdicts on a deleted resource's object, beside Conflict.
const (
	// Drop removes the object, apart from the access that others declare.
	Drop Verdict = "Drop"
	// Leave lets the resource go without it.
	Leave Verdict = "Leave"
	// Protected refuses the deletion.
	Protected Verdict = "Protected"
)

// DecideDeletion says what becomes of an object whose resource may delete it.
func DecideDeletion(f Leaving) Verdict {
	switch {
	case f.Foreign:
		return Leave
	case f.Reserved:
		return Protected
	case f.Rival == SureRival && !f.Shares:
		return Leave
	case f.Rival == UnsureRival:
		return Conflict // Neither dropping the object nor leaving it could be undone.
	default:
		return Drop
	}
}

// A Contest is the facts about another resource that claims the same object.
type Contest struct {
	// BothClaim is set if this resource has claimed it too, and TheirsOlder if the other resource came first.
	BothClaim, TheirsOlder bool
	// Yielded is set if this resource has given way to the other before.
	Yielded bool
	// Deleting and Exists are about this resource, and the object on its server.
	Deleting, Exists bool
}

// A Weight says when another resource's claim counts.
type Weight int

// The weights.
const (
	Never Weight = iota
	IfSure
	EvenIfUnsure
)

// Weigh lets the first claim win, and the older resource where both have one.
//
// A clone that is switched off must not stop the work on this server. So a claim
// that may be on a clone holds up only what could not be undone, a deletion or a
// takeover, and a resource that has given way to it before.
func Weigh(c Contest) Weight {
	switch {
	case c.BothClaim && !c.TheirsOlder:
		return Never
	case c.Deleting, !c.BothClaim && c.Exists, c.Yielded:
		return EvenIfUnsure
	default:
		return IfSure
	}
}
