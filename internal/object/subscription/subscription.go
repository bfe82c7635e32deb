// Package subscription reads and changes a subscription to another server's publications.
package subscription

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Subscription is postgresql_subscription.
type Subscription struct {
	Name         string   `json:"name" sql:"-"`
	Database     string   `json:"database" sql:"-"`
	Publications []string `json:"publications" sql:"subpublications"`
	CreateSlot   bool     `json:"create_slot" sql:"-"`
	SlotName     string   `json:"slot_name,omitempty" sql:"coalesce(subslotname, '')"`
	// Conninfo is never the real value. Terraform's plans need some value.
	Conninfo string `json:"conninfo" sql:"-"`

	Enabled *bool `json:"enabled,omitempty" sql:"subenabled"`
	Running *bool `json:"running,omitempty" sql:"EXISTS (SELECT FROM pg_stat_subscription WHERE subid = s.oid AND pid IS NOT NULL AND relid IS NULL)"`
	Tables  *int  `json:"subscribed_tables,omitempty" sql:"(SELECT count(*) FROM pg_subscription_rel WHERE srsubid = s.oid)"`
}

// ID implements object.Object.
func (s Subscription) ID() string { return s.Database + "." + s.Name }

type (
	// Want is what a plan should reach.
	Want = object.Want[Subscription]
	// Got is what it starts from.
	Got = object.Got[Subscription, object.NoFacts]
)

// Definition is that of the kind Subscription. It has no Watch, as it is polled often for its status.
var Definition = object.Definition[Subscription, object.NoFacts]{
	Defaults:  Subscription{CreateSlot: true},
	Normalize: normalize,
	Classes:   []object.Class{object.Subscriptions},
	Covers:    func(s Subscription) []object.Cover { return object.Subscriptions.Whole(s.Database, s.Name) },
	Touches: func(s Subscription) tenancy.Touches {
		return tenancy.Listed("Subscription").In("database", tenancy.Database, s.Database)
	},
	// It may wait for its publisher, so it takes no lock that others need.
	Where:   func(s Subscription) object.Place { return object.Place{Database: s.Database} },
	Read:    Read,
	Plan:    Plan,
	Reveal:  func(_ Subscription, _ postgres.Info, secret []byte) (string, error) { return conninfo(secret), nil },
	Needs:   needs,
	Explain: hideConninfo,
}

func needs(want Want, got Got) postgres.Needs {
	if got.Server.Major < 16 {
		return got.Server.NeedsSuperuser("manage subscriptions before PostgreSQL 16")
	}
	return append(got.Server.NeedsRightsOf("pg_create_subscription"), got.Server.NeedsPrivilege("CREATE", "DATABASE", want.Object.Database)...).If(!got.Exists)
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9_]`)

func normalize(s *Subscription) error {
	s.SlotName = cmp.Or(s.SlotName, notInSlotName.ReplaceAllString(strings.ToLower(s.Name), "_"))
	if s.Publications, s.Conninfo = names.Set(s.Publications), "hidden"; s.Publications != nil && len(s.Publications) == 0 {
		return kind.Invalid("publications", "cannot be empty")
	}
	return nil
}

// conninfo drops the newline that a file ends with, which would spoil a URI.
func conninfo(secret []byte) string { return strings.TrimRight(string(secret), "\r\n") }

// inThisDatabase matters because the catalog is shared. Terraform forgets that.
const inThisDatabase = `subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())`

var table = object.NewTable[Subscription, object.NoFacts](`JOIN pg_subscription s ON subname = a AND `+inThisDatabase, "s.oid")

// Read looks the subscription up. Only a superuser can see its connection string.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	err := table.Read(ctx, s, got, want.Object.Name)
	if got.Object.Publications = names.Set(got.Object.Publications); !got.Exists || want.Secret == nil {
		return err
	}
	same := want.Applied.Current()
	if s.Superuser {
		var stored []string
		stored, err = s.Strings(ctx, `SELECT subconninfo FROM pg_subscription WHERE subname = $1 AND `+inThisDatabase, want.Object.Name)
		same = slices.Contains(stored, conninfo(want.Secret))
	}
	if !same {
		got.Differs("conninfo")
	}
	return err
}

// Plan changes the connection string by SQL. Terraform would replace the subscription, and lose its position.
func Plan(want Want, got Got) (object.Plan, error) {
	s := want.Object
	if got.Exists {
		return object.Steps(object.SQL(object.Update, "ALTER SUBSCRIPTION "+postgres.Ident(s.Name)+" CONNECTION "+object.Secret).Making(got.Changes)), nil
	}
	s.Conninfo = object.Secret
	return object.Plan{Steps: []object.Step{object.TerraformCreate(s)}, Slow: "the publisher, whose new slot waits for the open transactions there"}, nil
}

// quotedPart knows the quotation marks of PostgreSQL's translations too.
var quotedPart = regexp.MustCompile(`"[^"]*"|«[^»]*»|»[^«]*«|(?i:port) \d+`)

// hideConninfo replaces the server's complaints about the string, which quote parts of it.
func hideConninfo(_ Want, _ Got, err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	// A fatal error is about our own connection.
	if !ok || e.SeverityUnlocalized != "ERROR" {
		return err
	}
	if e.Routine == "ReplicationSlotDropAtPubNode" {
		return fault.InUse.Errorf("%s; end what uses the slot or, if it is gone, disable the subscription and SET (slot_name = NONE)", e.Message)
	}
	switch e.Code {
	case "42601": // syntax_error
		return fault.InvalidInput.Errorf("spec.forProvider.conninfoSecretRef: the value is not a valid connection string or URI")
	case "08006": // connection_failure
		// A password that is not escaped can end up in any other part.
		cause, _, _ := strings.Cut(quotedPart.ReplaceAllString(e.Message, "..."), "\n")
		return fault.PublisherUnreachable.Errorf("%s; check the publisher and spec.forProvider.conninfoSecretRef", cause)
	case "08P01": // protocol_violation, which stands for any refusal by the publisher
		return fault.Failed.Errorf("%s", e.Message)
	}
	return err
}
