package grant

import (
	"context"
	"slices"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// gifts tells a DatabaseAccess what the Grant declares.
func gifts(ctx context.Context, s *postgres.Session, g Grant, _ time.Time) ([]object.Gift, error) {
	excepted, err := g.exception(ctx, s)
	if err != nil {
		return nil, err
	}
	var plain []string
	var routines []uint32
	for _, entry := range g.Objects {
		if _, _, typed := g.splitObject(entry); !typed {
			plain = append(plain, entry)
		} else if oid, err := g.findRoutine(ctx, s, entry); err != nil {
			return nil, err
		} else {
			routines = append(routines, oid)
		}
	}
	privileges := acl.SetOf(g.SpelledOut(s.Info)...)
	return []object.Gift{{Role: g.Role, Grantable: g.WithGrantOption, On: func(o object.Securable) acl.Set {
		if o.Creator != "" || o.Schema != g.Schema || !g.fits(o) {
			return 0
		}
		_, listed := slices.BinarySearch(plain, o.Name)
		if len(g.Objects) > 0 && !listed && !slices.Contains(routines, o.OID) || excepted(Target{Name: o.Name, OID: o.OID}) {
			return 0
		}
		return privileges
	}}}, nil
}

// fits reports whether the object is of the Grant's type.
func (g Grant) fits(o object.Securable) bool {
	switch g.ObjectType {
	case syntax.OnColumn:
		return slices.Contains(g.Columns, o.Column)
	case syntax.OnRoutine:
		return o.Type == syntax.OnFunction || o.Type == syntax.OnProcedure
	default:
		return o.Type == g.ObjectType
	}
}

// readShared notes on each target what other kinds give the role, if the Grant would otherwise take something back.
func readShared(ctx context.Context, s *postgres.Session, want Want, found *Survey) error {
	g := want.Object
	takes := func(t Target) bool {
		return len(t.Held) > 0 && (want.Deleting || len(names.Without(t.Held, g.at(t).SpelledOut(s.Info))) > 0)
	}
	if g.on(syntax.OnColumn) || g.serverWide() || !slices.ContainsFunc(found.Targets, takes) {
		return nil
	}
	_, claimed, err := want.GiftsOfOthers(ctx, s, g.Database)
	if len(claimed[g.Role]) == 0 {
		return err
	}
	found.Targets = slices.Clone(found.Targets)
	for i, t := range found.Targets {
		for _, on := range g.sharedAs(t, want.Deleting) {
			held, grantable := claimed.To(g.Role, on)
			found.Targets[i].Shared |= held
			found.Targets[i].SharedOption |= grantable
		}
	}
	return err
}

// sharedAs lists what others' gifts can be on, in order to count for a target. A timed Grant adds to default
// privileges, as nothing would bring those back after its end. Where it says to hold nothing, that still goes.
func (g Grant) sharedAs(t Target, deleting bool) []object.Securable {
	all := []object.Securable{{Type: g.ObjectType, Schema: g.Schema, Name: t.Name, OID: t.OID}}
	if !g.timed() || !deleting && len(g.at(t).Privileges) == 0 {
		return all
	}
	objectType := g.ObjectType
	if g.onRoutines() {
		objectType = syntax.OnFunction
	}
	return append(all, object.Securable{Type: objectType, Creator: t.Owner}, object.Securable{Type: objectType, Schema: g.Schema, Creator: t.Owner})
}
