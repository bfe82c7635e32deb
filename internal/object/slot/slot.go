// Package slot reads and changes replication slots, both logical and physical.
package slot

import (
	"context"
	"math/bits"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Slot is postgresql_replication_slot or, with no database and no plugin,
// postgresql_physical_replication_slot.
type Slot struct {
	Name     string `json:"name" sql:"-"`
	Database string `json:"database,omitempty" sql:"coalesce(database, '')"`
	Plugin   string `json:"plugin,omitempty" sql:"coalesce(plugin, '')"`
	// These are nil for a physical slot. A consumer can change them, so a spec that leaves them out has no say.
	Failover *bool `json:"failover,omitempty" sql:"CASE WHEN slot_type = 'logical' THEN to_jsonb(s.*)->>'failover' IS NOT DISTINCT FROM 'true' END"`
	TwoPhase *bool `json:"two_phase,omitempty" sql:"CASE WHEN slot_type = 'logical' THEN two_phase END"`

	Active      *bool  `json:"active,omitempty" sql:"active"`
	WALStatus   string `json:"wal_status,omitempty" sql:"coalesce(wal_status, '')"`
	RetainedWAL *int64 `json:"retained_wal_bytes,omitempty" sql:"coalesce(newest - restart_lsn, 0)::bigint"`
}

// ID implements object.Object.
func (s Slot) ID() string {
	if s.Database == "" {
		return s.Name
	}
	return s.Database + "." + s.Name
}

// Facts are what a plan needs beside the slot.
type Facts struct {
	// HalfMade slots cannot be used yet, and vanish if the session that is making them ends.
	HalfMade bool `sql:"slot_type = 'logical' AND confirmed_flush_lsn IS NULL"`
	// Marker is set if the role that holds a physical slot's mark exists.
	Marker bool
}

type (
	// Want is what a plan should reach.
	Want = object.Want[Slot]
	// Got is what it starts from.
	Got = object.Got[Slot, Facts]
)

// Nothing watches this table: slots change outside transactions, and are polled often for their status.
var table = object.NewTable[Slot, Facts](`JOIN pg_replication_slots s ON slot_name = a,
	(SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END) wal (newest)`, "slot_name")

// Logical is the definition of the kind ReplicationSlot.
var Logical = object.Definition[Slot, Facts]{
	Classes: []object.Class{object.LogicalSlots},
	Covers:  func(s Slot) []object.Cover { return object.LogicalSlots.Whole(s.Name) },
	// Creating a slot waits for every open transaction, so it takes no lock that others need.
	Where: func(Slot) object.Place { return object.Place{} },
	Touches: func(s Slot) tenancy.Touches {
		return tenancy.Listed("ReplicationSlot").In("database", tenancy.Database, s.Database).In("name", tenancy.LogicalSlot, s.Name)
	},
	Read:       Read,
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
}

// Read looks a slot of either type up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	if err := table.Read(ctx, s, got, want.Object.Name); err != nil || !got.Exists {
		return err
	}
	if got.Object.Database != want.Object.Database {
		// Adopting it, and so one day dropping it, would be a mistake.
		return fault.AlreadyExists.Errorf("a slot named %q exists, but is of the other type or in another database; choose another name", want.Object.Name)
	}
	if got.Facts.HalfMade {
		got.Differs("confirmed_flush_lsn")
	}
	got.Object.RetainedWAL = new(roughly(*got.Object.RetainedWAL))
	return nil
}

// Plan creates a logical slot. One that exists can differ only by being half made.
//
// A slot is ready once each open transaction that has written has ended. The first
// attempt gives way at once, and so can say which that is. Later ones wait longer,
// as a busy server may never be without one.
func Plan(want Want, got Got) (object.Plan, error) {
	s := want.Object
	create := object.SQL(object.Create, "SELECT pg_create_logical_replication_slot("+postgres.Literal(s.Name)+", "+postgres.Literal(s.Plugin)+s.options()+")")
	if create.In, create.OnStandby = s.Database, true; want.Tenant.Confined {
		create.Guard = InOwnDatabase{Tenant: want.Tenant, Database: s.Database}
	}
	patiently := create
	patiently.SQL = []string{"SET LOCAL lock_timeout = '1min'", create.SQL[0]}
	switch {
	case got.Exists:
		return object.Plan{Unmet: fault.ServerBusy.Errorf(
			"slot %q is still being created, which waits for every open transaction; look for one in pg_stat_activity", s.Name)}, nil
	case isSet(s.Failover) && got.Server.Major < 17:
		return object.Plan{}, kind.Invalid("failover", "needs PostgreSQL 17, and the server is %s", got.Server.Version)
	case got.Server.Standby && got.Server.Major < 16:
		return object.Plan{}, fault.Standby.Errorf("a logical slot on a standby needs PostgreSQL 16, and the server is %s; point the config at the primary", got.Server.Version)
	case got.Server.Standby: // Terraform starts a transaction that a standby refuses.
		return object.Plan{Steps: []object.Step{patiently}, Slow: "the primary's next list of running transactions; SELECT pg_log_standby_snapshot() there sends one"}, nil
	case want.WasBlocked:
		return object.Plan{Steps: []object.Step{patiently}, Slow: "the open transactions to end"}, nil
	case s.options() != "" || !syntax.Connectable.MatchString(s.Database):
		return object.Steps(create), nil
	default:
		return object.PlanByTerraform(want, got)
	}
}

// options are the further arguments of a new slot. Terraform lacks them.
func (s Slot) options() (sql string) {
	if isSet(s.TwoPhase) {
		sql += ", twophase => true"
	}
	if isSet(s.Failover) {
		sql += ", failover => true"
	}
	return sql
}

func isSet(flag *bool) bool { return flag != nil && *flag }

// InOwnDatabase guards a confined namespace's slot. Once it is connected, no other database can take that name.
type InOwnDatabase struct {
	Tenant   tenancy.Tenant
	Database string
}

// Run implements object.Guard.
func (g InOwnDatabase) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	if err := g.Tenant.Check(ctx, s, tenancy.Touches{}.In("database", tenancy.Database, g.Database)); err != nil {
		return err
	}
	return s.Run(ctx, statements...)
}

// PlanDelete drops a slot of either type.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || !got.Server.Standby && syntax.Connectable.MatchString(want.Object.Database) {
		return object.DeleteByTerraform(want, got)
	}
	return object.Steps(onStandby(object.Delete, "pg_drop_replication_slot", want.Object)), nil
}

func onStandby(action object.Action, function string, s Slot) object.Step {
	return object.Step{Action: action, SQL: []string{"SELECT " + function + "(" + postgres.Literal(s.Name) + ")"}, OnStandby: true}
}

// roughly keeps a figure that moves all the time from rewriting the status.
func roughly(bytes int64) int64 {
	if bytes < 16<<20 {
		return 0
	}
	return 1 << (bits.Len64(uint64(bytes)) - 1)
}

func needs(_ Want, got Got) postgres.Needs { return got.Server.NeedsAttribute("REPLICATION") }
