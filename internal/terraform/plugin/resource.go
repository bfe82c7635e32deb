package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// ErrLost is returned when a plugin's write succeeds and leaves no state.
var ErrLost = errors.New("the Terraform provider cannot find the object that it just wrote")

// A ReplaceError refuses a plan that would destroy and recreate the object.
type ReplaceError struct{ Attributes []string }

func (e *ReplaceError) Error() string {
	return fmt.Sprintf("changing %s would replace the object", strings.Join(e.Attributes, ", "))
}

// A Plan is one change that the plugin is ready to apply.
type Plan struct {
	// empty is set when there is nothing to do.
	empty, destroys bool
	prior           Values
	shape           *shape
	apply           request
}

// Plan works out how to get from prior to config. A nil prior creates, and a nil
// config destroys. It fails with a ReplaceError unless the change can be made in place.
func (p *Process) Plan(ctx context.Context, typ string, prior, config Values) (*Plan, error) {
	s, ok := p.resources[typ]
	if !ok {
		return nil, fmt.Errorf("the Terraform provider has no resource %s", typ)
	}
	from, priorState, priorErr := s.encode(prior)
	to, packed, configErr := s.encode(config)
	if err := errors.Join(priorErr, configErr); err != nil {
		return nil, err
	}
	plan := &Plan{shape: s, prior: prior, destroys: config == nil, apply: request{TypeName: typ, PriorState: priorState, Config: packed}}
	if plan.destroys {
		plan.empty, plan.apply.PlannedState = prior == nil, packed
		return plan, nil
	}

	if _, err := p.call(ctx, validateResource, request{TypeName: typ, Config: packed}); err != nil {
		return nil, err
	}
	proposed, err := s.pack(s.propose(from, to))
	if err != nil {
		return nil, err
	}
	rsp, err := p.call(ctx, "PlanResourceChange", request{TypeName: typ, PriorState: priorState, ProposedNewState: proposed, Config: packed})
	if err != nil {
		return nil, err
	}
	planned, err := s.unpack(rsp.PlannedState)
	if err != nil {
		return nil, err
	}
	if names := replaced(rsp.RequiresReplace, from, planned); len(names) > 0 {
		return nil, &ReplaceError{Attributes: names}
	}
	plan.empty, plan.apply.PlannedState, plan.apply.PlannedPrivate = planned.RawEquals(from), rsp.PlannedState, rsp.PlannedPrivate
	return plan, nil
}

// replaced keeps the paths that really change, as plugins may list more.
func replaced(paths []path, from, planned cty.Value) []string {
	if from.IsNull() {
		return nil
	}
	var names []string
	for _, p := range paths {
		if name := p.root(); from.Type().HasAttribute(name) && !from.GetAttr(name).RawEquals(planned.GetAttr(name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > 1 {
		// The ID changes as a result, not as a cause.
		names = slices.DeleteFunc(names, func(n string) bool { return n == "id" })
	}
	return names
}

// Apply carries out a plan, and returns the new state. Along with an error, it
// returns what the plugin says is left of the object.
func (p *Process) Apply(ctx context.Context, plan *Plan, r Route) (Values, error) {
	if plan.empty {
		return plan.prior, nil
	}
	rsp, err := p.applyBy(ctx, r, plan.apply)
	if rsp == nil {
		return nil, err
	}
	state, stateErr := plan.shape.values(rsp.NewState)
	if err = errors.Join(err, stateErr); err == nil && state == nil && !plan.destroys {
		return nil, ErrLost
	}
	return state, err
}
