package role

import (
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object"
)

func losses(r Role, step object.Step) (all []object.Loss) {
	lose := func(what string) { all = append(all, object.Loss{Role: r.Name, What: what}) }
	if step.Action == object.Delete {
		lose("all access, as it is dropped")
		return all
	}
	for _, c := range step.Changes {
		switch attribute, ok := r.clauses()[c.Field]; {
		case c.Field == "password":
			lose("its old password")
		case c.Field == "roles" && len(c.Taken()) > 0:
			lose("membership in " + strings.Join(c.Taken(), ", "))
		case ok && c.TurnsOff():
			lose(attribute)
		}
	}
	return all
}
