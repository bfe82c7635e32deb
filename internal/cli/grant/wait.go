package grant

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// A state is how far the membership has come.
type state string

const (
	requested state = "Requested"
	inForce   state = "InForce"
	// pending may still come into force by itself, and failed needs a person.
	pending state = "Pending"
	failed  state = "Failed"
	// withdrawn was another resource's, so the new GrantRole was deleted again.
	withdrawn state = "Withdrawn"
)

// stateOf says whether a GrantRole is in force and will end, or why not.
func stateOf(r *resource) (_ state, why string) {
	synced, ready := r.Status.GetCondition(xpv2.TypeSynced), r.Status.GetCondition(xpv2.TypeReady)
	why = strings.TrimSuffix(string(synced.Reason)+": "+synced.Message, ": ")
	switch reason := fault.Reason(synced.Reason); {
	case synced.ObservedGeneration != r.Generation:
		return pending, "the provider has not reconciled it yet"
	case reason == "Applying", reason == fault.Blocked, reason == fault.ServerBusy, reason == fault.Interrupted:
		return pending, why
	case synced.Status != corev1.ConditionTrue:
		return failed, why
	case r.Status.GetCondition("Drifted").Status != corev1.ConditionUnknown:
		return failed, "its policy does not let the provider write, so the membership can neither begin nor end"
	case r.Status.AtProvider.Expired:
		return failed, "it has already expired"
	case ready.Status != corev1.ConditionTrue:
		return pending, string(ready.Reason)
	default:
		return inForce, ""
	}
}

// await follows the GrantRole until it is no longer pending, or the wait is over.
func (c *command) await(ctx context.Context, s *stored) (now state, why string, err error) {
	var timeout <-chan time.Time
	if c.timeout > 0 {
		timeout = time.After(c.timeout)
	}
	for {
		r, err := decode(s.object)
		if err != nil {
			return "", "", err
		}
		now, why = stateOf(r)
		if s.was == "" && fault.Reason(r.Status.GetCondition(xpv2.TypeSynced).Reason) == fault.Conflict {
			return c.withdraw(ctx, s, why)
		} else if now != pending {
			return now, why, nil
		}
		select {
		case <-ctx.Done():
			return now, why, nil
		case <-timeout:
			return now, why, nil
		case <-time.After(200 * time.Millisecond):
		}
		if err := s.api.Get(ctx, client.ObjectKeyFromObject(s.object), s.object); err != nil && ctx.Err() == nil {
			return "", "", exit.ClusterError(err)
		}
	}
}

// withdraw deletes a GrantRole that has lost to another resource. If it stayed, it would take the membership over when that one goes.
func (c *command) withdraw(ctx context.Context, s *stored, why string) (state, string, error) {
	if err := s.api.Delete(ctx, s.object, client.Preconditions{UID: new(s.object.GetUID())}); client.IgnoreNotFound(err) != nil {
		output.Warn(c.ErrOut, "cannot delete the new GrantRole again: "+err.Error())
		return failed, why, nil
	}
	return withdrawn, why, nil
}

type result struct {
	output.Reference
	Role     string    `json:"role"`
	MemberOf string    `json:"memberOf"`
	Until    time.Time `json:"until"`
	Was      string    `json:"previousUntil,omitempty"`
	State    state     `json:"state"`
	Message  string    `json:"message,omitempty"`
}

func (r result) WriteText(w io.Writer) {
	what := fmt.Sprintf("a member of %s until %s", r.MemberOf, r.Until.Format(time.RFC3339))
	if r.Was != "" {
		what += " (was " + r.Was + ")"
	}
	t := output.NewTable(w, false)
	switch r.State {
	case inForce:
		t.Row("", r.Role+" is "+what+", through "+r.Label())
	case requested:
		t.Row("", r.Label()+" asks to make "+r.Role+" "+what)
	case withdrawn:
		t.Row("", "Nothing was changed: "+r.Message)
	default:
		t.Row("", "Not in force: "+r.Message)
		t.Row("", r.Label()+" stays, and still asks to make "+r.Role+" "+what+". Delete it to withdraw that.")
	}
	t.Flush()
}
