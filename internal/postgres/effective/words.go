package effective

import "strings"

// A Path is one way in which a role has a privilege.
type Path struct {
	Privilege string
	// Columns is nil for the whole object. On a path through a view or a parent, they are that one's.
	Columns []string
	// RowSecurity is set if policies pick the rows.
	RowSecurity bool

	self  self
	grant grant
	door  *door
}

func (p Path) inherited() *chain { return p.self.inherits[p.grant.to] }

func (p Path) owns() bool { return p.grant.to == p.door.owner && p.Columns == nil }

// SetRole is the role to switch to first, or "".
func (p Path) SetRole() string {
	if p.self.set.length == 0 {
		return ""
	}
	return p.self.Name
}

// Grantee is the role that has the privilege itself, or PUBLIC.
func (p Path) Grantee() string {
	if p.grant.to == public {
		return "PUBLIC"
	}
	return p.inherited().role.Name
}

// Through lists the views and parents on the way, starting with the one that the statement names.
func (p Path) Through() (all []string) {
	for d := p.door; d.below != nil; d = d.below {
		all = append(all, d.String())
	}
	return all
}

// String is the path in words, such as "analysts -> shop_ro has SELECT".
func (p Path) String() string {
	has := " has " + p.Privilege
	if p.Columns != nil {
		has += " on " + strings.Join(p.Columns, ", ")
	}
	switch {
	case p.grant.to == superusers:
		return p.Brief()
	case p.door.below != nil && p.grant.to == public && p.Columns == nil:
		return p.afterSetRole(p.entrance() + ", open to PUBLIC")
	case p.door.below != nil && p.owns():
		return p.afterSetRole(p.entrance() + ", which " + p.holder() + " owns")
	case p.door.below != nil:
		return p.afterSetRole(p.entrance() + ", on which " + p.holder() + has)
	case p.owns():
		return p.afterSetRole(p.holder() + " owns it")
	case p.grant.everywhere:
		return p.afterSetRole(p.holder() + has + " everywhere")
	case p.Columns == nil && p.SetRole() == p.holder():
		return p.afterSetRole("")
	}
	return p.afterSetRole(p.holder() + has)
}

// Brief is String without the privilege and the columns, so that it can stand for several.
func (p Path) Brief() string {
	words := p.holder()
	switch {
	case p.grant.to == superusers:
		words = "superuser"
	case p.owns():
		words += " as owner"
	case p.SetRole() == words && p.door.below == nil:
		words = ""
	}
	if p.door.below != nil {
		words = p.entrance() + ", open to " + words
	}
	return p.afterSetRole(words)
}

// holder is the chain of inherited memberships that ends at the grantee.
func (p Path) holder() string {
	if p.inherited().length == 0 {
		return p.Grantee()
	}
	return strings.Join(p.inherited().names(), " -> ")
}

func (p Path) entrance() string {
	noun := "the parent "
	switch p.door.kind {
	case plainView:
		noun = "the view "
	case copyingView:
		noun = "the materialized view "
	}
	return noun + strings.Join(p.Through(), " over ")
}

func (p Path) afterSetRole(words string) string {
	if p.SetRole() == "" {
		return words
	}
	text := "SET ROLE " + p.SetRole()
	if between := p.self.set.previous.names(); between != nil {
		text += ", through " + strings.Join(between, " -> ")
	}
	if words == "" {
		return text
	}
	return text + "; " + words
}
