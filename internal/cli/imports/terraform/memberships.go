package terraform

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// splitMemberships makes GrantRoles of all memberships of a role that has one.
//
// A Role's roles spares only what a GrantRole has claimed, and under skip none
// has. So a partial list would report drift, and revoke the rest if the Role
// were managed first. A full list would restore what a deleted GrantRole revoked.
func splitMemberships(objects []*object) (all []*object) {
	granted := map[string][]string{}
	for _, o := range objects {
		if o.Kind == config.GrantRole {
			member := kind.Text(o.state, "role")
			granted[member] = append(granted[member], kind.Text(o.state, "grant_role"))
		}
	}
	for _, o := range objects {
		all = append(all, o)
		covered := granted[kind.Text(o.Values, "name")]
		if o.Kind != config.Role || o.Refusal != nil || covered == nil {
			continue
		}
		for _, group := range kind.Texts(o.Values["roles"]) {
			if slices.Contains(covered, group) {
				continue
			}
			o.Note("its membership in %q became a GrantRole, as the role has other GrantRoles", group)
			all = append(all, &object{Draft: draft.Draft{
				Address: o.Address, Kind: config.GrantRole,
				Values: kind.Values{"role": o.Values["name"], "grant_role": kind.Encode(group)},
			}})
		}
		delete(o.Values, "roles")
	}
	return all
}
