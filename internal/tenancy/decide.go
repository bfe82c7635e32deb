package tenancy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// ErrForeign is in the denial of an object that exists and is not the namespace's.
var ErrForeign = errors.New("was not created by this namespace")

// A finding is a Touch, and what the server says about it.
type finding struct {
	Touch
	exists bool
	// namespace is the one that an object is marked for.
	namespace string
	// open is set for an extension or a parameter that PostgreSQL itself
	// leaves to ordinary users.
	open bool
}

func (f finding) foreignTo(t Tenant) bool { return f.exists && f.namespace != t.Namespace }

// alternative is what the author can do about a foreign object, without an admin.
func (f finding) alternative() string {
	if strings.HasSuffix(f.Field, ".name") {
		return "choose another name"
	}
	return fmt.Sprintf("set the field to a %s of its own", f.Class)
}

// Check fails with Forbidden unless the tenant may touch all of these.
func (t Tenant) Check(ctx context.Context, s *postgres.Session, touches Touches) error {
	if !t.Confined {
		return nil
	}
	found, err := survey(ctx, s, touches)
	if err != nil {
		return err
	}
	return t.decide(found)
}

// CheckUndo is Check for dropping an object or taking access back. Own is false
// if the tenant has nothing to undo. That is so if the object lies in someone
// else's database or role, or if it is denied but the one that held it is gone.
func (t Tenant) CheckUndo(ctx context.Context, s *postgres.Session, touches Touches) (own bool, err error) {
	if !t.Confined {
		return true, nil
	}
	found, err := survey(ctx, s, touches)
	if err != nil {
		return false, err
	}
	return t.decideUndo(found)
}

func (t Tenant) decideUndo(found []finding) (own bool, err error) {
	homes := slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return !f.Home || !f.exists })
	if len(homes) > 0 && !slices.ContainsFunc(homes, func(f finding) bool { return !f.foreignTo(t) }) {
		return false, nil
	}
	// A missing database or slot does not count as gone, as it can leave a draft or a marker behind.
	gone := len(homes) == 0 && slices.ContainsFunc(found, func(f finding) bool { return f.Home && !f.Self })
	err = t.decide(slices.DeleteFunc(found, func(f finding) bool { return f.Party }))
	if gone && fault.ReasonOf(err) == fault.Forbidden {
		return false, nil
	}
	return true, err
}

// decide is the whole rule of confinement. It trusts nothing that a namespace
// can write: only the config and the server's catalog.
func (t Tenant) decide(found []finding) error {
	created := slices.ContainsFunc(found, func(f finding) bool { return f.Self && f.exists })
	for _, f := range found {
		switch f.Class {
		case Role, Database, PhysicalSlot, LogicalSlot:
			// What is absent is either created or waited for.
			if f.foreignTo(t) && (!f.OnCreate || !created) {
				return fault.Forbidden.Errorf("%s: %s %q %w; %s, or, %s", f.Field, f.Class, f.Name, ErrForeign, f.alternative(), t.trust())
			}
		case Kind:
			if !slices.Contains(t.AllowedKinds, f.Name) {
				return t.unlisted(f, "needs the rights of a "+f.Name+", which reach beyond the namespace", allowedKinds)
			}
		case Extension:
			if !f.open && !slices.Contains(t.AllowedExtensions, f.Name) {
				return t.unlisted(f, fmt.Sprintf("the server has no trusted extension %q", f.Name), allowedExtensions)
			}
		case Setting:
			if !f.open && !slices.ContainsFunc(t.AllowedSettings, func(name string) bool { return strings.EqualFold(name, f.Name) }) {
				return t.unlisted(f, fmt.Sprintf("the server does not know %q as a parameter that any user may set", f.Name), allowedSettings)
			}
		case Power:
			return t.Deny(f.Field, f.Name)
		default:
			return t.Deny("kind", "use a kind that does not say what it touches")
		}
	}
	return nil
}

// Deny is the error for a field that asks for what only trust allows.
func (t Tenant) Deny(field, to string) error {
	return fault.Forbidden.Errorf("%s: a confined namespace may not %s; %s", field, to, t.trust())
}

func (t Tenant) trust() string { return t.Remedy("namespace "+t.Namespace, TrustedNamespaces) }

func (t Tenant) unlisted(f finding, why, setting string) error {
	return fault.Forbidden.Errorf("%s: %s; %s", f.Field, why, t.Remedy(f.Name, setting))
}
