package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Subscription is postgresql_subscription.
var Subscription = &kind.Kind{
	Name: "Subscription", Plural: "subscriptions", Resource: "postgresql_subscription", NameField: "name", SlowToDelete: true,
	Doc: "A Subscription copies the changes of another server's publications into a database.",
	Fields: []kind.Field{
		nameField("subscription", identifier, kind.Harmless),
		databaseField("subscription", kind.Key|kind.Immutable, connectable),
		{Name: "conninfo", Reach: kind.Harmless, Is: kind.Secret | kind.Required, Doc: "Secret key that holds the publisher's connection string or URI. A change is applied in place."},
		{
			Name: "publications", Reach: kind.Harmless, Is: kind.Required | kind.Immutable, Format: identifier,
			Ref: &kind.Target{Kind: "Publication", NameField: "name", Elsewhere: true}, Doc: "Publications on the publisher.",
		},
		{Name: "create_slot", Reach: kind.Harmless, Is: kind.Immutable | kind.OnDelete, Doc: "Whether the slot on the publisher is created and dropped with the subscription. Defaults to true."},
		{
			Name: "slot_name", Reach: kind.Harmless, Is: kind.Immutable, Format: slotName, Ref: &kind.Target{Kind: "ReplicationSlot", NameField: "name", Elsewhere: true},
			Doc: "Slot on the publisher. Defaults to the subscription's name, with _ for each character that a slot's name cannot have.",
		},
		{Name: "enabled", Is: kind.Status, Type: kind.Bool, Doc: "Whether the subscription is enabled."},
		{Name: "running", Is: kind.Status, Type: kind.Bool, Doc: "Whether its worker was running at the last check."},
		{Name: "subscribed_tables", Is: kind.Status, Type: kind.Int, Doc: "How many tables it copies. It is 0 if the publisher lacks the publications."},
	},
	Checks:  []kind.Check{{Rule: "!has(self.publications) || size(self.publications) > 0", Message: "publications cannot be empty"}},
	Columns: []string{"database", "enabled", "running"},
}
