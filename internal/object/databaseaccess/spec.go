package databaseaccess

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

var builtIn = []Profile{
	{Name: "read", Tables: []string{"SELECT"}, Sequences: []string{"SELECT"}},
	{Name: "write", Tables: []string{"DELETE", "INSERT", "SELECT", "UPDATE"}, Sequences: []string{"SELECT", "USAGE"}, Routines: []string{"EXECUTE"}},
}

func find(profiles []Profile, name string) (Profile, bool) {
	if i := slices.IndexFunc(profiles, func(p Profile) bool { return strings.EqualFold(p.Name, name) }); i >= 0 {
		return profiles[i], true
	}
	return Profile{}, false
}

func (a DatabaseAccess) profile(name string) (Profile, bool) {
	return find(slices.Concat(builtIn, a.Profiles), name)
}

func normalize(a *DatabaseAccess) (err error) {
	if a.Public, err = choose("public", a.Public, syntax.PublicModes); err != nil {
		return err
	}
	if a.Undeclared, err = choose("undeclared", a.Undeclared, syntax.UndeclaredModes); err != nil {
		return err
	}
	if a.Schemas, err = normalSchemas(a.Schemas); err != nil {
		return kind.Invalid("schemas", "%s", err)
	}
	for i := range a.Profiles {
		if err := a.Profiles[i].normalize(a.Profiles[:i]); err != nil {
			return kind.Invalid("profiles", "profile %q: %s", a.Profiles[i].Name, err)
		}
	}
	for i := range a.Access {
		if err := a.Access[i].normalize(*a); err != nil {
			return kind.Invalid("access", "item %d: %s", i, err)
		}
	}
	for i := range a.Expect {
		if err := a.Expect[i].normalize(); err != nil {
			return kind.Invalid("expect", "item %d: %s", i, err)
		}
	}
	return nil
}

// choose takes one of the words in any case. The first is the default.
func choose(field, given string, words []string) (string, error) {
	if i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, cmp.Or(given, w)) }); i >= 0 {
		return words[i], nil
	}
	return "", kind.Invalid(field, "%q must be one of %s", given, strings.Join(words, ", "))
}

func normalSchemas(schemas []string) ([]string, error) {
	if i := slices.IndexFunc(schemas, names.SystemSchema); i >= 0 {
		return nil, fmt.Errorf("%q is the system's; use a Grant for what lies there", schemas[i])
	}
	return names.Set(schemas), nil
}

func (p *Profile) normalize(before []Profile) error {
	if _, taken := find(builtIn, p.Name); taken {
		return errors.New("that name is built in; choose another")
	} else if _, taken := find(before, p.Name); taken {
		return errors.New("it is listed twice")
	}
	var errs [3]error
	p.Tables, errs[0] = privileges.NormalList(syntax.OnTable, p.Tables)
	p.Sequences, errs[1] = privileges.NormalList(syntax.OnSequence, p.Sequences)
	p.Routines, errs[2] = privileges.NormalList(syntax.OnRoutine, p.Routines)
	return cmp.Or(errs[:]...)
}

func (e *Entry) normalize(in DatabaseAccess) (err error) {
	profile, known := in.profile(e.Profile)
	switch {
	case e.Role == "":
		return errors.New("role is required")
	case privileges.NormalGrantee(e.Role) == syntax.Public:
		return errors.New("public is no role; use a Grant to give everyone something")
	case !known:
		return fmt.Errorf("there is no profile %q; use read or write, or add it to profiles", e.Profile)
	}
	e.Profile, e.Except = profile.Name, names.Set(e.Except)
	if e.Schemas, err = normalSchemas(e.Schemas); err != nil {
		return err
	}
	for _, schema := range e.Schemas {
		if !in.boundary().Overlap(names.Patterns{schema}) {
			return fmt.Errorf("schema %q lies outside spec.forProvider.schemas", schema)
		}
	}
	return nil
}

func (x *Expectation) normalize() error {
	x.Privilege, x.Only = cmp.Or(strings.ToUpper(x.Privilege), "SELECT"), names.Set(x.Only)
	if known := syntax.PrivilegesOn[syntax.OnTable]; !slices.Contains(known, x.Privilege) {
		return fmt.Errorf("privilege must be one of %s", strings.Join(known, ", "))
	}
	if schema, table := x.place(); schema == "" || table == "" {
		return fmt.Errorf("table %q must be like app.cards", x.Table)
	}
	return nil
}

// checkVersion refuses a privilege that the server is too old for.
func (a DatabaseAccess) checkVersion(server postgres.Info) error {
	for _, e := range a.Access {
		if p, _ := a.profile(e.Profile); server.Major < 17 && slices.Contains(p.Tables, syntax.Maintain) {
			return kind.Invalid("profiles", "MAINTAIN needs PostgreSQL 17, and the server is %s", server.Version)
		}
	}
	return nil
}
