package providersql

import (
	"errors"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// A grant is the forProvider of a Grant or of DefaultPrivileges.
type grant struct {
	Role       string   `json:"role"`
	Database   string   `json:"database"`
	Schema     string   `json:"schema"`
	Privileges []string `json:"privileges"`
	WithOption string   `json:"withOption"`

	MemberOf    string `json:"memberOf"`
	WithInherit *bool  `json:"withInherit"`

	RevokePublic bool     `json:"revokePublicOnDb"`
	Tables       []string `json:"tables"`
	Columns      []string `json:"columns"`
	Sequences    []string `json:"sequences"`
	Wrappers     []string `json:"foreignDataWrappers"`
	Servers      []string `json:"foreignServers"`
	Routines     []struct {
		Name string   `json:"name"`
		Args []string `json:"args"`
	} `json:"routines"`

	TargetRole string `json:"targetRole"`
	ObjectType string `json:"objectType"`
}

// on tells the type from the fields that are set, as provider-sql does.
func (g grant) on() (objectType string, objects []string, err error) {
	var routines []string
	for _, r := range g.Routines {
		routines = append(routines, r.Name+"("+strings.ToLower(strings.Join(r.Args, ", "))+")")
	}
	for t, list := range map[string][]string{
		syntax.OnTable: g.Tables, syntax.OnSequence: g.Sequences, syntax.OnRoutine: routines, syntax.OnWrapper: g.Wrappers, syntax.OnServer: g.Servers,
	} {
		if len(list) > 0 && objects != nil {
			return "", nil, errors.New("it lists objects of several types")
		} else if len(list) > 0 {
			objectType, objects = t, list
		}
	}
	switch {
	case len(g.Columns) > 0 && objectType != syntax.OnTable:
		return "", nil, errors.New("it has columns, but no tables")
	case len(g.Columns) > 0:
		return syntax.OnColumn, objects, nil
	case objects != nil:
		return objectType, objects, nil
	case g.Schema != "":
		return syntax.OnSchema, nil, nil
	default:
		return syntax.OnDatabase, nil, nil
	}
}

// targetsOf pairs each object with each column.
func targetsOf(objects, columns []string) (all []draft.Target) {
	orOne := func(list []string) []string {
		if len(list) == 0 {
			return []string{""}
		}
		return list
	}
	for _, object := range orOne(objects) {
		for _, column := range orOne(columns) {
			all = append(all, draft.Target{Object: object, Column: column})
		}
	}
	return all
}
