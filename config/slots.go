package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var slotName = format(syntax.MaxName, `^[a-z0-9_]+$`, "have only lower-case letters, digits and _")

var slotStatus = []kind.Field{
	{Name: "active", Is: kind.Status, Type: kind.Bool, Doc: "Whether a consumer was connected at the last check."},
	{Name: "wal_status", Is: kind.Status, Type: kind.String, Doc: "Whether the slot's WAL is still there: reserved, extended, unreserved or lost."},
	{Name: "retained_wal_bytes", Is: kind.Status, Type: kind.Int, Doc: "Roughly how much WAL the slot holds: rounded down to a power of two, and 0 below 16 MiB."},
}

// ReplicationSlot is postgresql_replication_slot.
var ReplicationSlot = &kind.Kind{
	Name: "ReplicationSlot", Plural: "replicationslots", Resource: "postgresql_replication_slot", NameField: "name", Irreplaceable: true,
	Doc: "A ReplicationSlot keeps a database's changes until a logical consumer has read them. Without a consumer it fills the disk.",
	Fields: append([]kind.Field{
		nameField("slot", slotName, kind.Checked),
		databaseField("slot", kind.Remembered|kind.Immutable, identifier), // The name is unique on the whole server.
		{Name: "plugin", Reach: kind.Harmless, Is: kind.Required | kind.Immutable, Format: identifier, Doc: "Output plugin, like pgoutput."},
		{Name: "failover", Reach: kind.Harmless, Type: kind.Bool, Is: kind.Immutable, Doc: "Whether standbys keep a copy of the slot, so that it outlasts a failover. It needs PostgreSQL 17. " +
			"If left out, a new slot has none, and its consumer may change that."},
		{Name: "two_phase", Reach: kind.Harmless, Type: kind.Bool, Is: kind.Immutable, Doc: "Whether a prepared transaction is decoded when it is prepared, and not only when it commits. " +
			"If left out, a new slot does not do so, and its consumer may change that."},
	}, slotStatus...),
	Columns: []string{"database", "active", "retained_wal_bytes"},
}

// PhysicalReplicationSlot is postgresql_physical_replication_slot.
var PhysicalReplicationSlot = &kind.Kind{
	Name: "PhysicalReplicationSlot", Plural: "physicalreplicationslots", Resource: "postgresql_physical_replication_slot", NameField: "name", Irreplaceable: true,
	Doc:     "A PhysicalReplicationSlot keeps WAL for a standby, from when the standby first connects. If the standby stays away, it fills the disk.",
	Fields:  append([]kind.Field{nameField("slot", slotName, kind.Checked)}, slotStatus...),
	Columns: []string{"active", "retained_wal_bytes"},
}
