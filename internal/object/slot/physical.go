package slot

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Physical is the definition of the kind PhysicalReplicationSlot. Such a slot has
// nothing to write a namespace's mark on, so a role, its marker, stands for it.
var Physical = object.Definition[Slot, Facts]{
	Classes: []object.Class{object.PhysicalSlots},
	Covers:  func(s Slot) []object.Cover { return object.PhysicalSlots.Whole(s.Name) },
	Where: func(s Slot) object.Place {
		return object.Place{Locks: []string{string(tenancy.PhysicalSlot) + "/" + s.Name}}
	},
	Touches: func(s Slot) tenancy.Touches {
		return tenancy.Listed("PhysicalReplicationSlot").Own(tenancy.PhysicalSlot, s.Name)
	},
	Read:       ReadPhysical,
	Plan:       PlanPhysical,
	PlanDelete: PlanDeletePhysical,
	Needs:      needs,
}

// ReadPhysical looks up the slot and its marker.
func ReadPhysical(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	marker := tenancy.SlotMarker(want.Object.Name)
	if err := Read(ctx, s, want, got); err != nil {
		return err
	}
	if got.Facts.Marker, err = object.Exists(ctx, s, "Role", marker); !got.Facts.Marker {
		return err
	}
	repairs, err := shared.MarkRepairs(ctx, s, want.Given, tenancy.Role, marker)
	if len(repairs) > 0 {
		got.Differs(shared.Mark)
	}
	return err
}

// PlanPhysical writes the marker first, as a slot is made outside any transaction.
// One that exists can differ only by having another namespace's marker.
func PlanPhysical(want Want, got Got) (object.Plan, error) {
	if got.Exists {
		return object.Steps(unmark(want, got).Making(got.Changes).Losing(true)), nil
	}
	var mark object.Step
	if marker := tenancy.SlotMarker(want.Object.Name); want.Tenant.Shared {
		mark = object.SQL(object.Assist, "CREATE ROLE "+postgres.Ident(marker), want.Tenant.MarkRole(marker))
		mark.Undo = dropMarker(want)
	}
	create := object.TerraformCreate(want.Object)
	if got.Server.Standby {
		create = onStandby(object.Create, "pg_create_physical_replication_slot", want.Object)
	}
	return object.Steps(unmark(want, got), mark, create), nil
}

// PlanDeletePhysical drops the slot, and then its marker.
func PlanDeletePhysical(want Want, got Got) (object.Plan, error) {
	plan, err := PlanDelete(want, got)
	return object.Steps(append(plan.Steps, unmark(want, got))...), err
}

func unmark(want Want, got Got) object.Step {
	if !got.Facts.Marker {
		return object.Step{}
	}
	return object.SQL(object.Assist, dropMarker(want)...)
}

func dropMarker(want Want) []string {
	return []string{"DROP ROLE " + postgres.Ident(tenancy.SlotMarker(want.Object.Name))}
}
