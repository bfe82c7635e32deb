package object

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// A Securable is something in a database that a role can have privileges on.
type Securable struct {
	// Type is one of syntax's. A schema has its name in Schema too.
	Type, Schema, Name, Column string
	OID                        uint32
	// Creator is set for a default privilege, which is on the objects of that type that this role creates later.
	Creator string
}

// A Gift is what a spec declares for one role. Kinds that can declare the same
// privilege ask each other for theirs, so that none takes back what another gives.
type Gift struct {
	Role      string
	On        func(Securable) acl.Set
	Grantable bool
}

// Gifts are filed by role.
type Gifts map[string][]Gift

// To adds up what is declared for a role on an object.
func (gs Gifts) To(role string, on Securable) (held, grantable acl.Set) {
	for _, g := range gs[role] {
		privileges := g.On(on)
		if held |= privileges; g.Grantable {
			grantable |= privileges
		}
	}
	return held, grantable
}

// A Giver is another resource that declares privileges.
type Giver struct {
	Type Type
	Spec kind.Values
	// Claims is set if it answers for them, and so will take them back.
	Claims bool
}

// GiftsOfOthers returns what the resources that stand Beside this one declare in a database, and the part of that which they claim.
func (g Given) GiftsOfOthers(ctx context.Context, s *postgres.Session, database string) (all, claimed Gifts, err error) {
	if g.Givers == nil {
		return nil, nil, nil
	}
	givers, err := g.Givers(ctx, database)
	all, claimed = Gifts{}, Gifts{}
	for _, giver := range givers {
		gifts, err := giver.Type.Gifts(ctx, s, giver.Spec, g.Now)
		if err != nil {
			return nil, nil, err
		}
		for _, gift := range gifts {
			if all[gift.Role] = append(all[gift.Role], gift); giver.Claims {
				claimed[gift.Role] = append(claimed[gift.Role], gift)
			}
		}
	}
	return all, claimed, err
}
